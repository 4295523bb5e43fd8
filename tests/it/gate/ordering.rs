//! What a client sees does not depend on work that is still under way.

use super::*;
use crate::serve::agents::{cast, spawn};

#[test]
fn an_interrupt_waits_for_no_job() {
    let place = Place::new();
    let server = Server::play([silence()]);
    let mut host = serve(&place, &server, &[]);
    host.send(message("go"));
    server.request(0);
    let server = server.listing(status(200, &[], r#"{"data": [{"id": "other"}]}"#).held());
    host.send(command("/model other"));
    host.send(op("interrupt"));
    // Had the interrupt waited, the job would have given up on the list and reported an error.
    let lines = host.until(state("interrupted"));
    assert!(of_type(&lines, "error").is_empty(), "{lines:?}");
    server.release();
    host.expect(json!({"type": "model_status", "model": "other"}));
}

#[test]
fn a_subagent_shows_its_task_as_soon_as_it_is_announced() {
    // The fault is a race, so one round could miss it.
    for _ in 0..25 {
        let place = Place::new();
        let server = cast([("go", vec![calls([spawn("look")])])]);
        let mut host = serve(&place, &server, &[FULL]);
        host.send(message("go"));
        host.expect("subagent_lifecycle");
        host.send(json!({"op": "subagent_transcript", "agent_id": "/root/look"}));
        let shown = host.expect("subagent_transcript");
        assert_fits(&shown["items"], json!([{"role": "user", "content": "look"}]));
    }
}
