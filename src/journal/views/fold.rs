//! Adds a saved journal's records up, so that a session can go on from them.

use super::history::History;
use super::payloads::AgentState;
use super::session_state::SessionState;
use super::tree::Branch;
use crate::journal::chain::Chain;
use crate::journal::record::Record;
use crate::journal::store::Store;

#[derive(Default)]
pub struct Loaded {
    pub history: History,
    pub(in crate::journal) state: SessionState,
    pub(in crate::journal) project: String,
    pub(in crate::journal) chain: Chain,
    /// Its whole lines have this many bytes.
    pub(in crate::journal) length: u64,
    /// This is its last line, if that has no newline.
    pub(in crate::journal) torn: Vec<u8>,
}

/// Reads a journal up to and including line `last`, and checks each link.
pub fn fold(store: &Store, id: &str, last: u64) -> Result<Loaded, String> {
    let advice = "The file was left as it is; start a new session";
    let damaged = |cause| format!("{}: {cause}. {advice}", store.path(id).display());
    let branch = Branch::ending_at(store, id, last)?;
    let mut reader = store.reader(id)?;
    let mut loaded = Loaded::default();
    while reader.chain.seq < last
        && let Some(record) = reader.next_record().map_err(damaged)?
    {
        if let Record::Session { project, .. } = &record {
            loaded.project.clone_from(project);
        }
        loaded.state.apply(&record);
        loaded.history.count(&record);
        if branch.holds(reader.chain.seq) {
            loaded.history.apply(record);
        }
    }
    loaded.history.load_media(&reader.blobs).map_err(damaged)?;
    for run in loaded.state.agents.iter_mut().filter(|run| run.state == AgentState::Running) {
        run.state = AgentState::Interrupted;
    }
    Ok(Loaded { chain: reader.chain, length: reader.length, torn: reader.line, ..loaded })
}
