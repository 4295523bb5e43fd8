//! What the sandbox hides from commands.

use super::rules::Rules;
use crate::config::paths::expand;
use crate::config::{Settings, import};
use crate::sys::landlock;
use crate::workspace::scope::real_path;
use std::ffi::OsStr;
use std::path::PathBuf;

/// The strict sandbox hides these.
const CREDENTIAL_FILES: &str = "~/.ssh ~/.gnupg ~/.aws ~/.azure ~/.config/gcloud ~/.kube ~/.oci \
    ~/.docker/config.json ~/.config/containers/auth.json ~/.netrc ~/.git-credentials \
    ~/.config/git/credentials ~/.config/gh ~/.config/glab-cli ~/.npmrc ~/.yarnrc.yml ~/.pypirc \
    ~/.cargo/credentials ~/.cargo/credentials.toml ~/.gem/credentials ~/.m2/settings.xml \
    ~/.gradle/gradle.properties ~/.pgpass ~/.my.cnf ~/.vault-token ~/.terraform.d ~/.config/op \
    ~/.password-store ~/.local/share/keyrings ~/.config/rclone ~/.cache/huggingface/token \
    ~/.claude/.credentials.json ~/.claude.json ~/.codex/auth.json ~/.gemini ~/.bash_history \
    ~/.zsh_history ~/.mozilla ~/.config/google-chrome ~/.config/chromium /run/secrets";
/// It also hides the files that these variables name.
const CREDENTIAL_PATHS: &str = "GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE \
    AWS_WEB_IDENTITY_TOKEN_FILE KUBECONFIG NETRC";
/// It removes each variable that has a word which ends in one of these.
const CREDENTIAL_WORDS: &str = "KEY KEYS TOKEN SECRET SECRETS PASSWORD PASSWD PASSPHRASE AUTH \
    CREDENTIAL CREDENTIALS COOKIE JWT DSN";

/// Lists Treadle's own folders, and the files of the keys that it knows of.
pub fn private_paths(settings: &Settings) -> Vec<PathBuf> {
    let keys = settings
        .providers
        .iter()
        .map(|(_, provider)| provider)
        .chain([&settings.choice.given])
        .filter_map(|provider| provider.tls.key.clone());
    let own =
        [settings.home.config.clone(), settings.home.config_file(), settings.home.state.clone()];
    own.into_iter()
        .flatten()
        .chain(keys)
        .chain(settings.signing_key.clone())
        .chain(import::desktop_file().map(|file| file.with_file_name("auth.json")))
        .filter_map(|path| real_path(&std::path::absolute(path).ok()?).ok())
        .collect()
}

/// Returns Landlock's version, or the error for a sandbox that was asked for and cannot be had.
pub fn require(settings: &Settings) -> Result<i32, String> {
    landlock::version().map_err(|error| {
        let way_out = match settings.sandbox_required_by() {
            Some(file) => format!("since {file} requires it"),
            None => "or pass --no-sandbox".into(),
        };
        format!(
            "the sandbox is unavailable here ({error}): \
             use Linux 5.13 or later with Landlock and seccomp enabled, {way_out}"
        )
    })
}

/// Lists the paths that commands must not read. One inside a writable folder cannot be hidden.
pub fn hidden_paths(settings: &Settings, rules: &Rules) -> Vec<PathBuf> {
    let mut hidden = rules.denied_outside();
    if settings.sandbox().is_strict() {
        hidden.extend(CREDENTIAL_FILES.split(' ').map(expand));
        hidden.extend(CREDENTIAL_PATHS.split(' ').filter_map(std::env::var_os).map(PathBuf::from));
        hidden.retain(|path| path.is_absolute());
    }
    let real = hidden.iter().filter_map(|path| real_path(path).ok());
    real.chain(private_paths(settings)).collect()
}

/// Says whether a variable looks like a credential, by its name or by a password in its URL.
pub fn is_credential(name: &OsStr, value: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    let is_telling = |word: &str| CREDENTIAL_WORDS.split(' ').any(|end| word.ends_with(end));
    let is_short_for = |word: &str| ["PASS", "PAT", "PWD"].contains(&word);
    let has_login = |rest: &str| rest.split('/').next().is_some_and(|host| host.contains('@'));
    (name.split('_').any(is_telling) && !name.starts_with("GIT_CONFIG_KEY_"))
        || name.split('_').skip(1).any(is_short_for)
        || value.to_string_lossy().split("://").skip(1).any(has_login)
}
