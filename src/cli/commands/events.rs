//! `treadle session events`: a session's journal as it is written, by whatever process. It takes
//! no lock and never writes.

use crate::base::text::printable;
use crate::cli::flags::{Args, Keys, flag};
use crate::cli::session::own_store;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::keys::count;
use crate::journal::views::listing::find_session;
use crate::sys::io::{Standard, open_regular};
use crate::sys::watch::Watch;
use crate::wire::transport::lines::{MAX_LINE_BYTES, escape_separators};
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

pub static COMMAND: Subcommand = Subcommand {
    name: "session",
    operands: "events ID",
    about: "Print a session's records as JSON lines. The start of an id is enough",
    flags: &[&[
        flag("follow", "", "Go on with each new record, as it is written").short('f'),
        flag("after", "SEQ", "Leave out the records up to this one"),
    ]],
    settings: Keys::None,
    run,
};

fn run(args: &Args) -> Result<u8, Stop> {
    let id = COMMAND.one_id(args.action(&["events"])?.1)?;
    let after = args.value("after", count)?.unwrap_or(0);
    let store = own_store()?;
    let path = store.path(&find_session(&store, id)?);
    match print(&path, after, args.has("follow")) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(format!("cannot print {}: {error}", path.display()).into())
        }
        _ => Ok(0),
    }
}

/// Following ends when the journal is deleted, or the output is closed.
fn print(path: &Path, after: u64, follows: bool) -> io::Result<()> {
    // The watch starts before the first read, so that no write can fall between the two.
    let watch = follows.then(|| Watch::on(path)).transpose()?;
    let mut journal = BufReader::new(open_regular(path)?);
    let is_for_a_person = io::stdout().is_terminal();
    let mut line = Vec::new();
    let mut seq = 0;
    let mut length = 0;
    let mut is_last_pass = false;
    loop {
        line.clear();
        let read = (&mut journal).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)?;
        if line.ends_with(b"\n") {
            seq += 1;
            length += read as u64;
            escape_separators(&mut line, 0);
            if is_for_a_person {
                line = printable(&String::from_utf8_lossy(&line)).into();
            }
            if seq > after {
                { Standard::OUT }.write_all(&line)?;
            }
            continue;
        } else if read == MAX_LINE_BYTES {
            return Err(io::Error::other(format!("line {} is too long to be a record", seq + 1)));
        }
        match &watch {
            Some(watch) if !is_last_pass && watch.wait()? => {}
            _ => return Ok(()),
        }
        is_last_pass = journal.get_ref().metadata()?.nlink() == 0;
        // Half a line is read again, since its writer may have taken it back.
        journal.seek(SeekFrom::Start(length))?;
    }
}
