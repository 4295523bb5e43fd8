//! Fetches one commit with the real git. Nothing that a repository holds or names is run: no hook,
//! no filter, no submodule.

#![allow(clippy::disallowed_methods, reason = "plugins are installed in Treadle's own folder")]

use super::Plugins;
use super::source::{SCHEMES, Source, address};
use crate::base::text::from_saved;
use crate::config::file::unwritable;
use crate::config::system::permit_host;
use crate::gate::effect::git::Git;
use crate::gate::effect::process::find_program;
use crate::gate::{Gate, Origin};
use crate::net::client::permitted_proxy;
use std::fs;
use std::path::Path;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(300);
const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 100 << 20;
/// Output of this size may have been cut.
const MAX_OUTPUT_BYTES: usize = 1 << 20;
const SETTINGS: [&str; 4] =
    ["core.symlinks=true", "core.sparseCheckout=false", "maintenance.auto=false", "gc.auto=0"];
/// Git keeps these variables of the user's, which it needs to reach a server. Others, such as
/// `GIT_DIR`, would redirect the work.
const KEPT_VARIABLES: [&str; 5] =
    ["GIT_SSH", "GIT_SSL", "GIT_CONFIG", "GIT_ASKPASS", "GIT_EXEC_PATH"];

/// One commit, in a scratch repository.
pub struct Fetched<'a> {
    plugins: &'a Plugins<'a>,
    git: Git,
    /// In this source, the ref and the folder have been told apart.
    pub source: Source,
    pub commit: String,
}

impl<'a> Fetched<'a> {
    pub fn new(plugins: &'a Plugins, source: Source, scratch: &Path) -> Result<Self, String> {
        let repository = scratch.join("git");
        let _ = fs::remove_dir_all(&repository);
        // This file outranks the repository's attributes, which could name a filter of the user's.
        let plain = "* -filter -text -ident -working-tree-encoding\n";
        fs::create_dir_all(repository.join("info"))
            .and_then(|()| fs::write(repository.join("info/attributes"), plain))
            .map_err(unwritable(&repository))?;
        let git = git_in(&repository, plugins)?;
        let mut fetched = Self { plugins, git, source, commit: String::new() };
        fetched.git(&["init", "--quiet", "--bare", "--template="])?;
        let redirects = format!("http.followRedirects={}", fetched.check_hosts()?);
        loop {
            let Source { url, reference, .. } = &fetched.source;
            let wanted = if reference.is_empty() { "HEAD" } else { reference };
            let fetch = ["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules"];
            let done =
                fetched.git(&[&["-c", &redirects][..], &fetch, &["--", url, wanted]].concat());
            let list = ["-c", &redirects, "ls-remote", "--", url, wanted];
            let lacks_ref = || fetched.git(&list).is_ok_and(|refs| refs.trim().is_empty());
            match (done, fetched.source.with_longer_ref()) {
                (Ok(_), _) => break,
                (Err(_), Some(longer)) if lacks_ref() => fetched.source = longer,
                (Err(said), _) => return Err(format!("cannot fetch {wanted} from {url}: {said}")),
            }
        }
        fetched.source.from_tree = false;
        fetched.commit = fetched.git(&["rev-parse", "FETCH_HEAD^{commit}"])?.trim().into();
        Ok(fetched)
    }

    /// Applies the policy to the URL as the user's git settings rewrite it, and to their proxy.
    /// Says which redirects git may follow, since their hosts cannot be checked.
    fn check_hosts(&self) -> Result<&'static str, String> {
        let settings = self.plugins.settings;
        if settings.policies.iter().all(|limits| limits.allowed_hosts.is_none()) {
            return Ok("initial");
        }
        let url = self.git(&["ls-remote", "--get-url", "--", &self.source.url])?;
        match address(url.trim())? {
            Some(host) if url.starts_with("http") => {
                permitted_proxy(&settings.policies, &host)?;
                let proxy = self.git(&["config", "--get-urlmatch", "http.proxy", url.trim()]);
                let proxy = proxy.unwrap_or_default();
                if let Some(proxy) = proxy.trim().rsplit("://").next().filter(|it| !it.is_empty()) {
                    let proxy = address(&format!("http://{proxy}"))?;
                    proxy.map_or(Ok(()), |proxy| permit_host(&settings.policies, &proxy))?;
                }
            }
            Some(host) => permit_host(&settings.policies, &host)?,
            None => {}
        }
        Ok("false")
    }

    /// Reads a file in the source's folder, if it exists.
    pub fn read(&self, path: &str) -> Result<Option<String>, String> {
        let path = Path::new(&self.source.folder).join(path);
        match self.git(&["cat-file", "blob", &format!("{}:{}", self.commit, path.display())]) {
            Ok(text) if text.len() >= MAX_OUTPUT_BYTES => {
                Err(format!("{} is larger than the limit of 1 MiB", path.display()))
            }
            text => Ok(text.ok().map(|text| from_saved(text.as_bytes()))),
        }
    }

    /// Writes the source's folder, and nothing else of the repository, as `target`.
    pub fn write_to(&self, target: &Path) -> Result<(), String> {
        let Source { url, folder, .. } = &self.source;
        let tree = format!("{}:{folder}", self.commit);
        let listing = self.git(&["ls-tree", "-r", "-l", "--abbrev=4", &tree]);
        let listing = listing.map_err(|said| format!("{url} has no folder `{folder}`: {said}"))?;
        let sizes = listing.lines().filter_map(|line| line.split_whitespace().nth(3)?.parse().ok());
        if listing.len() >= MAX_OUTPUT_BYTES
            || listing.lines().count() > MAX_FILES
            || sizes.fold(0, u64::saturating_add) > MAX_BYTES
        {
            return Err(format!(
                "a plugin may have {MAX_FILES} files and 100 MiB; name a smaller folder"
            ));
        }
        fs::create_dir_all(target).map_err(unwritable(target))?;
        let work_tree = format!("--work-tree={}", target.display());
        self.git(&[&work_tree, "read-tree", "--reset", "-u", "--no-recurse-submodules", &tree])
            .map(drop)
    }

    fn git(&self, args: &[&str]) -> Result<String, String> {
        let settings = SETTINGS.iter().flat_map(|setting| ["-c", setting]);
        let args: Vec<_> = settings.chain(args.iter().copied()).collect();
        self.git.output(self.git.authorize(&args)?, Vec::new(), self.plugins.cancel)
    }
}

fn git_in(repository: &Path, plugins: &Plugins) -> Result<Git, String> {
    let program = find_program("git".as_ref()).ok_or("plugins need git; install it")?;
    let gate = Gate::without_session(plugins.settings);
    let mut environment = gate.secrets.child_environment();
    environment.retain(|(name, _)| {
        let name = name.to_string_lossy();
        KEPT_VARIABLES.iter().any(|kept| name.starts_with(kept))
            || !(name.starts_with("GIT_") || name == "LC_ALL")
    });
    environment.extend([
        ("GIT_DIR".into(), repository.into()),
        ("GIT_ALLOW_PROTOCOL".into(), SCHEMES.join(":").into()),
        ("GIT_TERMINAL_PROMPT".into(), "0".into()),
        ("LC_ALL".into(), "C".into()),
    ]);
    Ok(Git {
        gate: gate.into(),
        origin: || Origin::Operator("plugins"),
        program,
        folder: repository.into(),
        environment,
        timeout: TIMEOUT,
    })
}
