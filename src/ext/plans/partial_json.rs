//! Reads a plan while the model is still writing it, from the pieces of its call's JSON.

use crate::agent::extension::TurnHooks;
use crate::api::{Delta, Kind, SessionId};
use crate::base::sha256;
use crate::base::text::{head, same_name};

/// A draft and the finished plan have the same id.
pub fn plan_id(session: &str, call: &str) -> String {
    format!("plan-{}", &sha256([session, call].concat().as_bytes())[..16])
}

#[derive(Default)]
pub struct PlanDraft {
    session: SessionId,
    /// The call that is being read.
    call: Option<String>,
    title: String,
    key: String,
    depth: u32,
    in_value: bool,
    in_string: bool,
    /// An escape that is not yet whole.
    escape: String,
}

impl TurnHooks for PlanDraft {
    fn read_deltas(&mut self, deltas: &[Delta], events: &mut Vec<Kind>) {
        events.extend(deltas.iter().filter_map(|delta| self.follow(delta)));
    }
}

impl PlanDraft {
    pub fn new(session: SessionId) -> Self {
        Self { session, ..Self::default() }
    }

    fn follow(&mut self, delta: &Delta) -> Option<Kind> {
        match delta {
            Delta::CallBegan { id, name } if same_name(name, "propose_plan") => {
                *self = Self { call: Some(id.clone()), ..Self::new(self.session.clone()) };
                None
            }
            Delta::CallArguments { id, text } if self.call.as_ref() == Some(id) => {
                let title_was = self.title.len();
                let mut append = String::new();
                for c in text.chars() {
                    self.read(c, &mut append);
                }
                let has_grown = !append.is_empty() || self.title.len() > title_was;
                let title = head(&self.title, 1000).into();
                has_grown.then(|| Kind::PlanDraft { id: plan_id(&self.session, id), title, append })
            }
            _ => None,
        }
    }

    fn read(&mut self, c: char, append: &mut String) {
        let decoded = match c {
            _ if !self.escape.is_empty() || (self.in_string && c == '\\') => self.unescape(c),
            '"' => {
                self.in_string = !self.in_string;
                None
            }
            _ if self.in_string => Some(c.to_string()),
            _ => {
                match c {
                    '{' | '[' => self.depth += 1,
                    '}' | ']' => self.depth = self.depth.saturating_sub(1),
                    ':' if self.depth == 1 => self.in_value = true,
                    ',' if self.depth == 1 => {
                        self.in_value = false;
                        self.key.clear();
                    }
                    _ => {}
                }
                None
            }
        };
        let place = match (self.depth, self.in_value, self.key.as_str()) {
            (1, false, _) => &mut self.key,
            (1, true, "title") => &mut self.title,
            (1, true, "plan") => append,
            _ => return,
        };
        if let Some(text) = decoded {
            *place += &text;
        }
    }

    /// The longest escape is a pair of surrogates, of twelve bytes.
    fn unescape(&mut self, c: char) -> Option<String> {
        self.escape.push(c);
        let whole = serde_json::from_str::<String>(&format!("\"{}\"", self.escape)).ok();
        let may_grow =
            self.escape == "\\" || (self.escape.starts_with("\\u") && self.escape.len() < 12);
        if whole.is_some() || !may_grow {
            self.escape.clear();
        }
        whole
    }
}
