//! How a subcommand fails. Each kind has its own exit code.

pub enum Stop {
    BadArguments(String),
    Failed(String),
    TimedOut(String),
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}
