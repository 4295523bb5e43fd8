//! The way to the provider: redirects, proxies, certificates and headers. All on loopback.

use super::*;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

/// A proxy that gives this answer, and whose tunnels and requests all lead to the one server.
struct Proxy {
    url: String,
    heads: Receiver<String>,
}

impl Proxy {
    fn to(server: &Server, answer: u16) -> Self {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.address);
        let (url, (seen, heads)) =
            (format!("http://{}", listener.local_addr().unwrap()), channel());
        thread::spawn(move || -> io::Result<()> {
            loop {
                let (mut client, _) = listener.accept()?;
                let mut reader = BufReader::new(client.try_clone()?);
                let lines = (&mut reader).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|it| !it.is_empty()));
                let _ = seen.send(head.join("\n"));
                let is_tunnel = head[0].starts_with("CONNECT");
                if is_tunnel || answer != 200 {
                    write!(client, "HTTP/1.1 {answer} X\r\ncontent-length: 0\r\n\r\n")?;
                }
                if answer == 200 {
                    let mut server = TcpStream::connect(target)?;
                    if !is_tunnel {
                        let kept =
                            head.iter().filter(|it| !it.to_lowercase().starts_with("proxy-"));
                        server.write_all(
                            String::from_iter(kept.map(|it| it.clone() + "\r\n")).as_bytes(),
                        )?;
                        server.write_all(b"\r\n")?;
                    }
                    relay(reader, server.try_clone()?);
                    relay(server, client);
                } else {
                    // Closing with the body unread would reset the connection, and lose the answer.
                    client.shutdown(Shutdown::Write)?;
                    thread::spawn(move || io::copy(&mut reader, &mut io::sink()));
                }
            }
        });
        Self { url, heads }
    }

    /// The first request of each connection since this was last asked.
    fn heard(&self) -> String {
        self.heads.try_iter().collect()
    }
}

fn relay(mut from: impl io::Read + Send + 'static, mut to: TcpStream) {
    thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Server::play([]);
    for code in [301, 302, 307, 308] {
        let moved = status(code, &[("location", &(elsewhere.url() + "/chat/completions"))], "");
        let server = Server::play([moved.clone()]).listing(moved);
        let finished = run(&Place::new(), &server, &["--api-key=sk-0123456789", "go"]);
        assert_has(&failure(finished, "upstream_error"), "base URL");
    }
    assert_eq!(elsewhere.connections(), 0);
}

#[test]
#[cfg(feature = "tls")]
fn https_goes_through_its_own_proxy_in_one_tunnel() {
    for (variable, used) in
        [("HTTPS_PROXY", true), ("https_proxy", true), ("ALL_PROXY", true), ("HTTP_PROXY", false)]
    {
        let server = Server::play_tls([call("ls", json!({})), text("ok")]);
        let (place, proxy) = (Place::new(), Proxy::to(&server, 200));
        let mut command = command(&place, &server, &["--api-key=sk-0123456789", "go"]);
        command.env(variable, &proxy.url).finish().exited(0);
        let heard = proxy.heard();
        assert_eq!(
            heard.matches(&format!("CONNECT {} ", server.address)).count(),
            usize::from(used)
        );
        assert_lacks(&heard, "sk-0");
    }
}

#[test]
#[cfg(feature = "tls")]
fn a_proxys_password_goes_to_the_proxy_alone() {
    for server in [Server::play([text("ok")]), Server::play_tls([text("ok")])] {
        let (place, proxy) = (Place::new(), Proxy::to(&server, 200));
        let url = proxy.url.replace("//", "//me:p%40ss@");
        let mut command = command(&place, &server, &["--context-window=99999", "go"]);
        command.env("ALL_PROXY", url).finish().exited(0);
        // The base64 of `me:p@ss`.
        assert_has(&proxy.heard(), "Basic bWU6cEBzcw==");
        assert_eq!(server.request(0).headers.get("proxy-authorization"), None);
    }
}

#[test]
fn no_proxy_takes_names_addresses_ports_and_networks_in_either_case() {
    let (place, server) = (Place::new(), Server::with(|_| text("ok")));
    let (proxy, port) = (Proxy::to(&server, 200), server.address.port());
    for (host, variable, exceptions, direct) in [
        ("127.0.0.1", "NO_PROXY", "", false),
        ("127.0.0.1", "NO_PROXY", "*", true),
        ("127.0.0.1", "no_proxy", "a.test, 127.0.0.1", true),
        ("127.0.0.1", "NO_PROXY", "::1,127.0.0.0/8", true),
        ("127.0.0.1", "NO_PROXY", "127.0.0.2/31,127.0.0.1/33,.0.1", false),
        ("127.0.0.1", "NO_PROXY", &format!("127.0.0.1:{port}"), true),
        ("127.0.0.1", "NO_PROXY", "127.0.0.1:1", false),
        ("LocalHost", "NO_PROXY", ".LOCALHOST", true),
        ("localhost", "NO_PROXY", "host,local", false),
    ] {
        let mut command =
            command(&place, &server, &[&format!("--base-url=http://{host}:{port}"), "go"]);
        command.env("http_proxy", &proxy.url).env(variable, exceptions).finish().exited(0);
        assert_eq!(proxy.heard().is_empty(), direct, "{host} with {exceptions}");
    }
}

/// `serve` reports an unsupported proxy as it starts, so no name needs to be looked up.
#[test]
fn no_proxy_covers_subdomains_and_ipv6_networks() {
    for (host, exceptions, direct) in [
        ("api.corp.localhost", "corp.localhost", true),
        ("api.corp.localhost", ".corp.localhost", true),
        ("api.corp.localhost", "*.corp.localhost", true),
        ("api.mycorp.localhost", "corp.localhost", false),
        ("[::1]", "::/127", true),
        ("[::1]", "::2/127,0.0.0.0/0", false),
    ] {
        let place = Place::new();
        let mut command =
            place.treadle(&["serve", "--model=m", &format!("--base-url=http://{host}")]);
        let shown =
            command.env("ALL_PROXY", "socks5://localhost").env("NO_PROXY", exceptions).finish();
        assert_eq!(
            !shown.exited(0).stdout.contains("ALL_PROXY"),
            direct,
            "{host} with {exceptions}"
        );
    }
}

#[test]
fn a_proxy_that_is_unsupported_or_refuses_is_an_error_and_never_a_direct_connection() {
    let (place, server) = (Place::new(), Server::play([]));
    let proxy = Proxy::to(&server, 407);
    for (variable, scheme, code, words) in [
        ("ALL_PROXY", "socks5", "setup_error", "ALL_PROXY"),
        ("http_proxy", "socks5h", "setup_error", "http_proxy"),
        ("HTTP_PROXY", "gopher", "setup_error", "HTTP_PROXY"),
        ("HTTP_PROXY", "http", "upstream_error", "407"),
    ] {
        let url = proxy.url.replace("http://", &format!("{scheme}://me:hunter2@"));
        let finished = command(&place, &server, &["go"]).env(variable, url).finish();
        assert_lacks(&finished.stdout, "hunter2");
        assert!(of_type(&finished.lines(), "retry").is_empty());
        assert_has(&failure(finished, code), words);
    }
    assert_eq!(server.connections(), 0);
}

#[test]
#[cfg(feature = "tls")]
fn a_providers_own_authority_is_trusted_for_that_provider_alone() {
    let (place, server) = (Place::new(), Server::play_tls([text("ok")]));
    place.configure(json!({"providers": {"test": {"ca_file": server.certificate()}}}));
    let run = |flag| command(&place, &server, &[flag, "go"]).env_remove("SSL_CERT_FILE").finish();
    run("--provider=test").exited(0);
    assert_has(&failure(run("--provider=other"), "upstream_error"), "ca_file");
    assert_in_order(&failure(run("--ca-file=gone.pem"), "setup_error"), &["ca_file", "gone.pem"]);
}

#[test]
#[cfg(feature = "tls")]
fn a_client_certificate_is_shown_with_its_key_in_either_file() {
    let made = || rcgen::generate_simple_self_signed(["client".into()]).unwrap();
    let (own, place) = (made(), Place::new());
    let server = Server::play_tls_for(own.cert.der(), [text("ok"), text("ok")]);
    place.write("cert.pem", own.cert.pem());
    place.write("key.pem", own.signing_key.serialize_pem());
    place.write("other.pem", made().signing_key.serialize_pem());
    place.sh("cat cert.pem key.pem > both.pem");
    succeeds(&place, &server, &["--client-cert=cert.pem", "--client-key=key.pem", "go"]);
    succeeds(&place, &server, &["--client-cert=both.pem", "go"]);
    for key in ["--client-key=other.pem", "--client-key=cert.pem"] {
        let finished = run(&place, &server, &["--client-cert=cert.pem", key, "go"]);
        assert_has(&failure(finished, "setup_error"), "client_cert");
    }
    failure(run(&place, &server, &["go"]), "upstream_error");
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn extra_headers_come_from_file_variable_and_flag_and_replace_treadles_own() {
    let (place, server) = (Place::new(), Server::play([text("ok")]));
    let headers = json!({"X-File": "1", "X-Both": "file", "Anthropic-Version": "2026-10-21"});
    place.configure(json!({"providers": {"test": {"headers": headers}}}));
    let flags = ["--header=x-both: flag", "--header=X-Api-Key: hunter2hunter2", "--api-key=unused"];
    let mut command = command(&place, &server, &flags);
    command
        .args([ANTHROPIC, "go"])
        .env("JAN_CUSTOM_HEADERS", "X-A: 2\nX-B: 3:4")
        .finish()
        .exited(0);
    let wanted = json!({"x-file": "1", "x-both": "flag", "anthropic-version": "2026-10-21",
        "x-api-key": "hunter2hunter2", "x-a": "2", "x-b": "3:4"});
    assert_fits(&json!(server.request(0).headers), wanted);
    assert_lacks(&json!(place.journal()).to_string(), "hunter2");
    run(&place, &server, &["--header=X-A: 1\rX-B: 2", "go"]).exited(2);
}

#[test]
fn plain_http_goes_to_a_proxy_with_its_whole_url_and_ollamas_own_address_goes_past_it() {
    let server = Server::play([call("ls", json!({})), text("ok"), text("ok")]);
    let (place, proxy) = (Place::new(), Proxy::to(&server, 200));
    command(&place, &server, &["go"]).env("http_proxy", &proxy.url).finish().exited(0);
    assert_lacks(&proxy.heard(), "CONNECT");
    assert!(server.requests().iter().all(|it| it.path == server.url() + "/chat/completions"));
    let mut local = place.treadle(&["run", "--model=ollama/m", "go"]);
    local.env("OLLAMA_HOST", server.address.to_string()).env("http_proxy", &proxy.url);
    local.finish().exited(0);
    assert_eq!(proxy.heard(), "");
}

#[test]
fn keep_alives_alone_do_not_hold_a_request_for_ever() {
    for (head, drip, words) in [("200 OK", ": ping\n\n", "keep-alives"), ("500 X", " ", "500")] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("--base-url=http://{}", listener.local_addr().unwrap());
        thread::spawn(move || -> io::Result<()> {
            let (mut client, _) = listener.accept()?;
            write!(client, "HTTP/1.1 {head}\r\n\r\n")?;
            loop {
                client.write_all(drip.as_bytes())?;
                thread::sleep(std::time::Duration::from_millis(10));
            }
        });
        let flags = [&url, "--idle-timeout=0.5", "--retries=0", "--context-window=99999", "go"];
        assert_has(
            &failure(run(&Place::new(), &Server::play([]), &flags), "upstream_error"),
            words,
        );
    }
}

#[test]
fn a_connection_has_tcp_keep_alive() {
    if lacks_strace() {
        return;
    }
    let (place, server) = (Place::new(), Server::play([text("ok")]));
    let mut traced = place.program("strace");
    traced.args(["-f", "-e", "trace=setsockopt", env!("CARGO_BIN_EXE_treadle"), "run", "go"]);
    assert_has(&traced.model(&server).finish().exited(0).stderr, "SO_KEEPALIVE, [1]");
}

#[test]
#[cfg(feature = "tls")]
fn authorities_are_read_from_ssl_cert_dir() {
    let (place, server) = (Place::new(), Server::play_tls([text("ok")]));
    place.write("certs/0a1b2c3d.0", std::fs::read(server.certificate()).unwrap());
    place.write("certs/README", "No certificate");
    let mut command = command(&place, &server, &["go"]);
    command.env_remove("SSL_CERT_FILE").env("SSL_CERT_DIR", "missing:certs").finish().exited(0);
}
