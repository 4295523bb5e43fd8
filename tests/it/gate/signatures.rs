//! A label adds a record to a signed journal, so the journal is signed again.

use super::*;

/// Runs a signed task, and returns its session's id.
fn signed_session(place: &Place, server: &Server) -> String {
    place.sh("cd ..; ssh-keygen -qt ed25519 -N '' -f key; echo ci $(cat key.pub) > signers");
    place.configure(json!({"signing_key": place.root.join("key")}));
    place.run(server, &["go"]).exited(0);
    place.sessions().remove(0)
}

#[track_caller]
fn call_method(host: &mut Live, method: &str, params: Value) {
    host.send(json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
    let response = host.expect(json!({"id": method}));
    assert!(response.get("error").is_none(), "{response}");
}

#[track_caller]
fn assert_labelled_and_signed(place: &Place, id: &str, label: &Value) {
    assert_fits(of_type(&place.journal_of(id), "label").last().unwrap(), label.clone());
    let mut verify = place.treadle(&["audit", "verify", "--signers=../signers"]);
    assert_has(&verify.arg(place.journal_path(id)).finish().exited(0).stdout, "signed by ci");
}

#[cfg(feature = "app-server")]
#[test]
fn renaming_archiving_and_restoring_a_thread_keep_its_signature_good() {
    for is_open in [false, true] {
        let place = Place::new();
        let server = Server::play([text("ok")]);
        let id = signed_session(&place, &server);
        for (method, params, label) in [
            ("thread/name/set", json!({"threadId": id, "name": "New"}), json!({"title": "New"})),
            ("thread/archive", json!({"threadId": id}), json!({"archived": true})),
            (
                "thread/archive",
                json!({"threadId": id, "restore": true}),
                json!({"archived": false}),
            ),
        ] {
            let mut host = place.treadle(&["app-server"]).model(&server).start();
            call_method(&mut host, "initialize", json!({"clientInfo": {"name": "test"}}));
            if is_open {
                call_method(&mut host, "thread/resume", json!({"threadId": id}));
            }
            call_method(&mut host, method, params);
            // An open session is signed when a turn ends and when it closes.
            if is_open {
                host.close().exited(0);
            }
            assert_labelled_and_signed(&place, &id, &label);
        }
    }
}

#[cfg(feature = "ipc")]
#[test]
fn archiving_and_deleting_a_session_keep_its_signature_good() {
    let place = Place::new();
    let server = Server::play([text("ok")]);
    let id = signed_session(&place, &server);
    let mut host = place.treadle(&["ipc"]).model(&server).start();
    for (method, label) in [
        ("session.archive", json!({"archived": true})),
        ("session.delete", json!({"deleted": true})),
    ] {
        call_method(&mut host, method, json!({"sessionId": id}));
        assert_labelled_and_signed(&place, &id, &label);
    }
}
