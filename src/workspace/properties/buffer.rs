//! An editor's unsaved text comes back as it was given.

use crate::base::testing::*;
use crate::workspace::buffer::Buffer;

#[test]
fn an_editor_gets_back_its_own_text_and_a_saved_file_keeps_its_bytes() {
    let saved = (select(&["", "\u{FEFF}"]), text_of(&["a", "é", "\n", "\r\n", "\r\n", "\r"], 0..8));
    let typed = text_of(&["b", "\n"], 0..3);
    check(1000, (saved, any::<bool>(), typed), |((mark, body), hides, typed)| {
        let saved = format!("{mark}{body}");
        let opened =
            if hides { body.replace("\r\n", "\n").replace('\r', "\n") } else { saved.clone() };
        let text = format!("{opened}{typed}");
        let buffer = Buffer { path: "f".into(), saved: Some(saved.clone()), text: text.clone() };
        let bytes = String::from_utf8(buffer.bytes().unwrap()).unwrap();
        assert_eq!(buffer.is_saved(), typed.is_empty());
        assert_eq!(bytes == saved, typed.is_empty());
        assert!(bytes.starts_with(mark));
        assert_eq!(buffer.shown(&bytes), text);
    });
}
