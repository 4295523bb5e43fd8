//! How a subcommand fails. Each kind has its own exit code.

pub enum Stop {
    BadArguments(String),
    Failed(String),
    TimedOut(String),
    /// The user has interrupted a prompt, and needs no message.
    Interrupted,
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}
