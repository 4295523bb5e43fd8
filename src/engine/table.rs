//! What a binary's engine is made of. The linker drops whatever its table does not list, and what
//! would need that is refused by name.

use super::service;
use crate::agent::extension::ExtensionEntry;
use crate::api::{Answer, CommandError, Query};
use crate::base::cancel::Cancel;
use crate::ext;

pub struct EngineTable {
    pub extensions: &'static [ExtensionEntry],
    pub answer_query: fn(Query, &Cancel) -> Result<Answer, CommandError>,
}

pub static FULL: EngineTable =
    EngineTable { extensions: ext::ALL, answer_query: service::answer_all };
pub static CORE: EngineTable = EngineTable { extensions: &[], answer_query: service::answer_core };
