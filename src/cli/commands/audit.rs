//! `treadle audit`: a saved journal, checked, shown or exported.

use crate::audit::bundle::{self, Unpacked};
use crate::audit::commit::Commit;
use crate::audit::verify::{Verified, VerifyOptions, request, verify};
use crate::audit::{JournalRef, Sink, atif, html, otlp, show};
use crate::base::is_sha256;
use crate::base::json::{self, Node, Raw};
use crate::base::text::{count, printable};
use crate::cli::flags::{Args, Keys, flag};
use crate::cli::output::tell;
use crate::cli::session::own_store;
use crate::cli::stop::Stop;
use crate::cli::subcommand::Subcommand;
use crate::config::keys::one_of;
use crate::journal::store::Store;
use crate::journal::views::listing::{find_session, newest_first};
use crate::sys::io::{Standard, private_file};
use std::io::{BufWriter, ErrorKind, IsTerminal, Write, stdout};
use std::path::Path;

pub static COMMAND: Subcommand = Subcommand {
    name: "audit",
    operands: "verify ID|FILE…, show|export ID|FILE, or request ID|FILE N",
    about: "Check a session's journal, read it, or export it",
    flags: &[&[
        flag("head", "HASH", "The journal must end in the line that has this hash"),
        flag("signers", "FILE", "It must be signed by a key in this allowed_signers file"),
        flag("chain-only", "", "verify: check the links between lines, and nothing else"),
        flag("commit", "REV", "verify: this commit must have the changes that its journal records"),
        flag("all", "", "verify: every saved journal"),
        flag("json", "", "verify: print a JSON list, with an entry for each journal"),
        flag("full", "", "show, export: cut nothing"),
        flag("format", "FORMAT", "export: html, atif, otlp or bundle [html]"),
        flag("output", "FILE", "Write there, and not to standard output").short('o'),
    ]],
    settings: Keys::None,
    run: audit,
};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Html,
    Atif,
    Otlp,
    Bundle,
}

const FORMATS: [(&str, Format); 4] = [
    ("html", Format::Html),
    ("atif", Format::Atif),
    ("otlp", Format::Otlp),
    ("bundle", Format::Bundle),
];

/// Finds a journal by its session's id, its file or its bundle.
pub(super) fn find(name: &str) -> Result<(JournalRef, Option<Unpacked>), String> {
    let path = Path::new(name);
    let own = own_store();
    if !path.is_file() && !name.contains(['/', '.']) {
        return own
            .and_then(|store| Ok((JournalRef { id: find_session(&store, name)?, store }, None)));
    }
    match bundle::unpack(path).map_err(|error| format!("cannot read {name}: {error}"))? {
        Some((subject, unpacked)) => Ok((subject, Some(unpacked))),
        None => Ok((JournalRef { store: Store::around(path, own.ok()), id: String::new() }, None)),
    }
}

fn hash(value: &Node) -> Result<String, String> {
    let hash = value.str().trim();
    is_sha256(hash).then(|| hash.into()).ok_or("give all 64 hexadecimal digits of the head".into())
}

fn audit(args: &Args) -> Result<u8, Stop> {
    let given = args.action(&["verify", "show", "export", "request"])?;
    if let Some(flag) =
        ["commit", "all", "json"].iter().find(|it| args.has(it) && given.0 != "verify")
    {
        return Err(Stop::BadArguments(format!("--{flag} goes with `verify`")));
    }
    let (action, name, number) = match given {
        ("verify", names) => return verify_each(args, names),
        ("request", [name, number]) => {
            ("request", name, number.parse().map_err(|_| COMMAND.misused())?)
        }
        (action, [name]) if action != "request" => (action, name, 0),
        _ => return Err(COMMAND.misused()),
    };
    let format = args.value("format", |name| one_of(name.str(), &FORMATS))?.unwrap_or(Format::Html);
    let mut options = options(args)?;
    let output = args.path("output");
    if format == Format::Bundle && output.is_none() && stdout().is_terminal() {
        return Err(Stop::BadArguments("a bundle is a tar file; pass --output FILE".into()));
    }
    let (subject, unpacked) = find(name)?;
    refuse_overwriting(args, &subject)?;
    if action == "request" {
        let body = request(&subject, number)?;
        let shown = (output.is_none() && stdout().is_terminal())
            .then(|| printable(&String::from_utf8_lossy(&body)));
        let bytes = shown.as_ref().map_or(&body[..], |it| it.as_bytes());
        return write(output.as_deref(), &|out| out(bytes));
    }
    options.snapshots = !subject.id.is_empty() && unpacked.is_none();
    let verdict = verify(&subject, &options);
    let is_full = args.has("full");
    if verdict.is_ok() || action == "show" || format == Format::Html {
        write(output.as_deref(), &|out| match (format, &verdict) {
            _ if action == "show" => show(&subject, &verdict, is_full, out),
            (Format::Atif, Ok(verified)) => atif::export(verified, out),
            (Format::Otlp, Ok(verified)) => otlp::export(verified, out),
            (Format::Bundle, Ok(verified)) => bundle::export(&subject, verified, out),
            _ => html::export(&subject, &verdict, is_full, out),
        })?;
    }
    Ok(verdict.map(|_| 0)?)
}

fn options(args: &Args) -> Result<VerifyOptions, Stop> {
    let head = args.value("head", hash)?;
    Ok(VerifyOptions { head, signers: args.path("signers"), ..VerifyOptions::default() })
}

fn refuse_overwriting(args: &Args, subject: &JournalRef) -> Result<(), Stop> {
    let target = args.path("output").and_then(|it| it.canonicalize().ok());
    if target.is_some() && target == subject.store.path(&subject.id).canonicalize().ok() {
        let cause = "--output names the journal itself; choose another file";
        return Err(Stop::BadArguments(cause.into()));
    }
    Ok(())
}

/// Verifies each journal, even after one has failed.
fn verify_each(args: &Args, names: &[String]) -> Result<u8, Stop> {
    let mut options = VerifyOptions { chain_only: args.has("chain-only"), ..options(args)? };
    let commit = match args.text("commit") {
        Some(revision) => Some(Commit::read(&args.settings()?, &revision)?),
        None => None,
    };
    let names = match (names, &commit) {
        ([], _) if args.has("all") => newest_first(&own_store()?),
        ([], Some(commit)) => vec![commit.session.clone()],
        ([_, ..], _) if !args.has("all") => names.to_vec(),
        _ => return Err(COMMAND.misused()),
    };
    let is_one = names.len() == 1 && !args.has("all");
    if !is_one && (options.head.is_some() || commit.is_some()) {
        return Err(Stop::BadArguments("--head and --commit are for one journal".into()));
    }
    let mut report = String::new();
    let mut entries = Vec::new();
    let mut failures = 0;
    for name in &names {
        let found = find(name);
        found.iter().try_for_each(|(subject, _)| refuse_overwriting(args, subject))?;
        let verdict = found.and_then(|(subject, unpacked)| {
            options.snapshots = !subject.id.is_empty() && unpacked.is_none();
            let verified = verify(&subject, &options)?;
            Ok((verified, commit.as_ref().map(|it| it.verify(&subject)).transpose()?))
        });
        failures += usize::from(verdict.is_err());
        entries.push(Raw::object(|it| {
            it.put("journal", name)
                .put("ok", &verdict.is_ok())
                .put_some("error", verdict.as_ref().err());
            if let Ok((Verified { head, lines, signer, notes, .. }, _)) = &verdict {
                it.put("head", head).put("lines", lines).put("signer", signer).put("notes", notes);
            }
        }));
        let lead = if is_one { String::new() } else { format!("{name}: ") };
        match verdict {
            _ if args.has("json") => {}
            Err(cause) if is_one => return Err(cause.into()),
            Err(cause) => report += &format!("{lead}FAILS: {cause}\n"),
            Ok((verified, commit)) => {
                for note in &verified.notes {
                    tell(&format!("{lead}note: {note}\n"));
                }
                let found = if options.chain_only {
                    "only the chain was checked".into()
                } else {
                    verified.findings()
                };
                let lines = count(verified.lines as usize, "line");
                report += &format!("{lead}ok: {lines}; {found}\n{lead}head {}\n", verified.head);
                report.extend(verified.signer.map(|it| format!("{lead}signed by {it}\n")));
                report.extend(commit);
            }
        }
    }
    if args.has("json") {
        report = json::to_string(&entries) + "\n";
    } else {
        if !is_one {
            report += &format!("{}, of which {failures} failed\n", count(names.len(), "journal"));
        }
        report = printable(&report);
    }
    write(args.path("output").as_deref(), &|out| out(report.as_bytes()))?;
    Ok(u8::from(failures > 0))
}

/// A file is put in place only when it is whole. A closed output is no error.
#[allow(clippy::disallowed_methods, reason = "the operator named this file for the export")]
fn write(path: Option<&Path>, produce: &dyn Fn(Sink) -> Result<(), String>) -> Result<u8, Stop> {
    let staged =
        path.filter(|it| it.is_file() || !it.exists()).map(|it| it.with_added_extension("partial"));
    let cannot = |error| {
        format!("cannot write {}: {error}", path.unwrap_or("the output".as_ref()).display())
    };
    let target: Box<dyn Write> = match staged.as_deref().or(path) {
        Some(file) => {
            Box::new(private_file().create(true).truncate(true).open(file).map_err(cannot)?)
        }
        None => Box::new(Standard::OUT),
    };
    let mut target = BufWriter::with_capacity(64 << 10, target);
    let mut failure = Ok(());
    let produced = produce(&mut |bytes| {
        target.write_all(bytes).map_err(|error| {
            failure = Err(error);
            String::new()
        })
    });
    let written = match failure.and_then(|()| target.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(0),
        written => written.map_err(cannot).and(produced),
    };
    let Some((staged, path)) = staged.zip(path) else { return Ok(written.map(|()| 0)?) };
    let placed = written.and_then(|()| std::fs::rename(&staged, path).map_err(cannot));
    if placed.is_err() {
        let _ = std::fs::remove_file(staged);
    }
    placed?;
    Ok(0)
}
