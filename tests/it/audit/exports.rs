use super::*;

fn export(place: &Place, id: &str, format: &str) -> String {
    treadle(place, &["audit", "export", id, "--format", format]).exited(0).stdout
}

#[test]
fn show_says_who_allowed_what_and_keeps_control_characters_out() {
    let place = Place::new();
    let Saved { id, head, .. } = eventful(&place, &[]);
    let shown = treadle(&place, &["audit", "show", &id]).exited(0).stdout;
    assert_in_order(
        &shown,
        &[
            "Outcome  done",
            "7, of which 1 denied",
            "700 in, 49 out",
            "commands changed are not listed",
            &head,
            "modified a.txt",
            "created big.txt",
            "User: go",
            "✓ edit a.txt · allowed by full-access mode",
            "✗ shell rm a.txt · denied by the rule shell(rm:*) (--deny)",
            "Model: All done.",
            "Subagent /root/helper",
            "echo noted",
        ],
    );
    assert_lacks(&shown, "\x1b");
}

#[test]
fn the_page_escapes_all_text_and_shows_a_failed_verification() {
    let place = Place::new();
    let id = eventful(&place, &[]).id;
    let page = export(&place, &id, "html");
    assert_in_order(
        &page,
        &[
            "The journal verifies",
            "Tokens by turn",
            "Cost by turn",
            "<ins>+&lt;b&gt;new&lt;/b&gt;",
            "&lt;script&gt;alert",
        ],
    );
    for part in ["<script", "<b>new", "\x1b", "http://", "https://"] {
        assert_lacks(&page, part);
    }
    let path = place.journal_path(&id);
    place.write(&path, place.read(&path).replace("All done", "All gone"));
    let damaged = treadle(&place, &["audit", "export", &id]).exited(1);
    assert_in_order(&damaged.stdout, &["fails verification", "edit a.txt", "</html>"]);
    for format in ["atif", "otlp", "bundle"] {
        treadle(&place, &["audit", "export", &id, "--format", format, "-o", "out"]).exited(1);
        assert_eq!(place.sh("ls | grep -c ^out || true"), "0\n");
    }
}

#[test]
fn a_trajectory_and_a_trace_hold_every_call() {
    let place = Place::new();
    let Saved { id, head, .. } = eventful(&place, &[]);
    let trajectory: Value = serde_json::from_str(&export(&place, &id, "atif")).unwrap();
    assert_fits(
        &trajectory,
        json!({"session_id": id, "extra": {"journal_head": head}, "final_metrics": {"total_steps": 9, "total_prompt_tokens": 700}}),
    );
    assert_fits(
        &trajectory["steps"][3],
        json!({"tool_calls": [{"function_name": "shell", "arguments": {"command": "rm a.txt"}}]}),
    );
    let linked = &trajectory["steps"][6]["observation"]["results"][0]["subagent_trajectory_ref"][0];
    assert_eq!(
        string(&linked["trajectory_id"]),
        trajectory["subagent_trajectories"][0]["trajectory_id"]
    );

    let trace: Value = serde_json::from_str(&export(&place, &id, "otlp")).unwrap();
    let spans = trace["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap();
    let named = |start| spans.iter().filter(|it| string(&it["name"]).starts_with(start)).count();
    assert_eq!([named("invoke_agent"), named("chat"), named("execute_tool")], [2, 9, 7]);
    let is_root = |span: &&Value| spans.iter().all(|it| it["spanId"] != span["parentSpanId"]);
    assert_eq!(spans.iter().filter(is_root).count(), 1);
}

#[test]
fn a_bundle_verifies_elsewhere_and_holds_no_snapshot() {
    let (place, elsewhere) = (Place::new(), Place::new());
    let Saved { id, head, .. } = eventful(&place, &[]);
    let bundle = elsewhere.path("run.tar");
    treadle(&place, &["audit", "export", &id, "--format=bundle", "-o", bundle.to_str().unwrap()])
        .exited(0);
    drop(place);
    assert_lacks(&String::from_utf8_lossy(&elsewhere.bytes(&bundle)), "distant");
    let said = treadle(&elsewhere, &["audit", "verify", "run.tar", "--head", &head]).exited(0);
    assert_has(&said.stdout, "1 subagent journal");
    assert_eq!(treadle(&elsewhere, &["replay", "run.tar"]).exited(0).stdout, "All done.\n");
    assert_eq!(elsewhere.sh("ls $TMPDIR; tar xf run.tar"), "");
    treadle(&elsewhere, &["audit", "verify", &format!("sessions/{id}.jsonl"), "--head", &head])
        .exited(0);
    elsewhere.sh("head -c 3000 run.tar > cut.tar; mkdir x; touch x/evil; tar cf other.tar x/evil");
    for name in ["cut.tar", "other.tar"] {
        assert_has(
            &treadle(&elsewhere, &["audit", "verify", name]).exited(1).stderr,
            "cannot read",
        );
    }
}
