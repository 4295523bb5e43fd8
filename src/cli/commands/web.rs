//! `treadle web`, and `--listen`, which opens the same server beside another protocol.

use crate::api::Open;
use crate::cli::flags::{Keys, PROJECT, flag};
use crate::cli::output::{print, tell};
use crate::cli::session;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::wire::freecode::web;
use crate::wire::transport::http::Server;
use crate::wire::transport::stdio::{self, Listener};

pub static COMMAND: Subcommand = Subcommand {
    name: "web",
    operands: "",
    about: "Serve a web page, and FreeCode's API over HTTP",
    flags: &[
        &[
            flag("port", "N", "The port to listen on, or 0 for any that is free [4096]"),
            flag("host", "HOST", "The address to listen on [127.0.0.1]"),
            flag(
                "allow-host",
                "NAME",
                "A further name that the server is reached by; may be repeated",
            ),
            flag("require-auth", "", "Changes nothing: the token is always required"),
            PROJECT,
        ],
        session::MODES,
    ],
    settings: Keys::All,
    run: |args| {
        let template = session::open(args)?;
        let port = args.text("port").unwrap_or("4096".into());
        let mut server =
            bind(&format!("{}:{port}", args.text("host").unwrap_or("127.0.0.1".into())))?;
        server.names.extend(args.texts("allow-host"));
        print(&format!("{}\n", link(&server)))?;
        Ok(stdio::serve_with(None, Some(web::listen(server, template)), &args.serve_options())?)
    },
};

/// Opens the server of `--listen`. Sessions that its clients start have the settings of `open`.
pub fn listen(open: &Open, place: &str) -> Result<Listener, Stop> {
    let server = bind(if place.is_empty() { "0" } else { place })?;
    tell(&format!("treadle: listening on {}\n", link(&server)));
    Ok(web::listen(server, Open::new((*open.settings).clone())))
}

fn bind(place: &str) -> Result<Server, Stop> {
    let server = Server::bind(place)?;
    if !server.is_loopback {
        tell(
            "treadle: other machines can reach this address, and nothing sent to it is encrypted\n",
        );
    }
    Ok(server)
}

fn link(Server { address, token, .. }: &Server) -> String {
    format!("http://{address}/?token={token}")
}
