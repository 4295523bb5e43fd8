//! Checking a value against a JSON Schema. It fetches nothing, and work is bounded: a check that
//! would take too long fails instead of passing.

mod pattern;

use super::json::{self, Node};
use super::text::{clip, one_line, percent_decode};
use pattern::Pattern;
use serde_json::Number;
use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::collections::BTreeSet;

const MAX_FAULTS: usize = 10;
const MAX_DEPTH: usize = 300;
const MAX_TARGETS: usize = 1000;
const MAX_STEPS: usize = 4_000_000;
pub const TYPES: [&str; 7] = ["null", "boolean", "integer", "number", "string", "array", "object"];
/// Each row has a bound, the ways in which a number may not compare with it, and its wording.
const BOUNDS: [(&str, &[Ordering], &str); 4] = [
    ("minimum", &[Less], "at least"),
    ("maximum", &[Greater], "at most"),
    ("exclusiveMinimum", &[Less, Equal], "more than"),
    ("exclusiveMaximum", &[Greater, Equal], "less than"),
];

/// Lists the faults of a tool's arguments, each as `<JSON pointer>: <reason>`. It knows types,
/// properties, items, `enum`, `const`, bounds, lengths and `pattern`, and ignores the rest.
pub fn faults(schema: &Node, value: &Node) -> Vec<String> {
    Checker::run(schema, value, false)
}

/// Lists faults as [`faults`] does, but lets no invalid value through: a schema that is
/// [`unsupported`] is a fault.
pub fn all_faults(schema: &Node, value: &Node) -> Vec<String> {
    match unsupported(schema) {
        Some(cause) => vec![format!("/: the schema cannot be checked: {cause}")],
        None => Checker::run(schema, value, true),
    }
}

/// Returns the arguments anew, if any of them is JSON in a string where the schema wants no string.
pub fn unquote(schema: &Node, arguments: &Node) -> Option<String> {
    let mut entries = Vec::new();
    for (key, value) in arguments.entries() {
        let property = &schema["properties"][&**key];
        let choices = property["anyOf"].or(property).items();
        let takes_text = |it: &Node| {
            it["type"].is_null() || it["type"].items().iter().any(|kind| kind.str() == "string")
        };
        let quoted =
            value.as_str().filter(|_| !choices.is_empty() && !choices.iter().any(takes_text));
        entries.push((
            key.clone(),
            quoted.and_then(|it| Node::parse(it).ok()).unwrap_or(value.clone()),
        ));
    }
    (entries != arguments.entries()).then(|| super::json::to_string(&Node::Map(entries)))
}

/// Says why [`all_faults`] cannot enforce all of a schema. Annotations, such as `format`, are fine.
pub fn unsupported(root: &Node) -> Option<String> {
    let mut pending = vec![root];
    let mut followed = Vec::new();
    let mut rebased = false;
    while let Some(schema) = pending.pop() {
        if !matches!(schema, Node::Map(_) | Node::Bool(_)) {
            return Some(format!("{} is not a schema; give an object", shown(schema)));
        }
        for (keyword, given) in schema.entries() {
            let is_list = matches!(given, Node::List(_));
            let usable = match keyword.as_ref() {
                "additionalProperties"
                | "additionalItems"
                | "propertyNames"
                | "not"
                | "if"
                | "then"
                | "else" => {
                    pending.push(given);
                    true
                }
                "allOf" | "anyOf" | "oneOf" | "prefixItems" | "items" => {
                    pending.extend(given.items());
                    is_list || (keyword == "items" && !given.is_null())
                }
                "properties" | "patternProperties" => {
                    pending.extend(given.entries().iter().map(|entry| &entry.1));
                    let named =
                        |(name, _): &(_, _)| Pattern::parse(AsRef::<str>::as_ref(name)).is_some();
                    matches!(given, Node::Map(_))
                        && (keyword == "properties" || given.entries().iter().all(named))
                }
                "$ref" if followed.contains(&given.str()) => true,
                "$ref" if followed.len() == MAX_TARGETS => {
                    return Some("its `$ref`s lead to more than 1,000 places".into());
                }
                "$ref" => resolve(root, given.str()).is_some_and(|target| {
                    followed.push(given.str());
                    pending.push(target);
                    true
                }),
                "$id" => {
                    rebased |= !std::ptr::eq(schema, root) && !given.str().starts_with('#');
                    true
                }
                "type" => {
                    !given.is_null() && given.items().iter().all(|it| TYPES.contains(&it.str()))
                }
                "required" => is_list && given.items().iter().all(|name| name.as_str().is_some()),
                "enum" => is_list,
                "pattern" => given.as_str().and_then(Pattern::parse).is_some(),
                "uniqueItems" => matches!(given, Node::Bool(_)),
                "multipleOf" => number(given).and_then(Number::as_f64).is_some_and(|by| by > 0.0),
                "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties"
                | "maxProperties" => number(given).and(given.count()).is_some(),
                "$dynamicRef"
                | "$recursiveRef"
                | "contains"
                | "dependencies"
                | "dependentRequired"
                | "dependentSchemas"
                | "unevaluatedItems"
                | "unevaluatedProperties" => return Some(format!("`{keyword}` is not supported")),
                other => BOUNDS.iter().all(|bound| bound.0 != other) || number(given).is_some(),
            };
            if !usable {
                let value = shown(given);
                return Some(format!("`{keyword}` is not supported with the value {value}"));
            }
        }
    }
    (rebased && !followed.is_empty()).then(|| "an inner `$id` is not supported with `$ref`".into())
}

struct Checker<'a> {
    root: &'a Node<'a>,
    /// This says whether the keywords beyond those of [`faults`] count.
    thorough: bool,
    pointer: String,
    faults: Vec<String>,
    /// Checking stops once this many faults are found.
    wanted: usize,
    depth: usize,
    /// This counts the steps that are left, and is None once they or the depth have run out.
    steps: Option<usize>,
    patterns: Vec<(&'a str, Option<Pattern>)>,
}

impl<'a> Checker<'a> {
    fn run(root: &'a Node, value: &Node, thorough: bool) -> Vec<String> {
        let mut checker = Self {
            root,
            thorough,
            pointer: String::new(),
            faults: Vec::new(),
            wanted: MAX_FAULTS,
            depth: 0,
            steps: Some(MAX_STEPS),
            patterns: Vec::new(),
        };
        checker.check(root, value);
        match checker.steps {
            Some(_) => checker.faults,
            None => vec!["/: too large or too deeply nested to check against the schema".into()],
        }
    }

    /// Uses up `steps`, and says whether checking may go on.
    fn spend(&mut self, steps: usize) -> bool {
        self.steps = self.steps.and_then(|left| left.checked_sub(steps));
        self.steps.is_some() && self.faults.len() < self.wanted
    }

    fn fault(&mut self, reason: &str) {
        if self.spend(4) {
            let pointer = if self.pointer.is_empty() { "/" } else { &self.pointer };
            self.faults.push(format!("{}: {reason}", one_line(pointer, 200)));
        }
    }

    fn check(&mut self, schema: &'a Node, value: &Node) {
        if self.depth >= MAX_DEPTH {
            self.steps = None;
        }
        if !self.spend(4 + schema.entries().len()) {
            return;
        } else if *schema == Node::Bool(false) {
            return self.fault("not allowed here");
        }
        self.depth += 1;
        self.identity(schema, value);
        match value {
            Node::Number(number) => self.number(schema, number),
            Node::Text(text) => self.text(schema, text),
            Node::List(items) => self.list(schema, items),
            Node::Map(_) => self.object(schema, value),
            Node::Null | Node::Bool(_) => {}
        }
        if self.thorough {
            self.combinations(schema, value);
        }
        self.depth -= 1;
    }

    fn check_member(&mut self, key: &str, schema: &'a Node, value: &Node) {
        let above = self.pointer.len();
        if !schema.is_null() && self.spend(key.len() / 16) {
            self.pointer += &format!("/{}", key.replace('~', "~0").replace('/', "~1"));
            self.check(schema, value);
            self.pointer.truncate(above);
        }
    }

    /// Tries a schema whose faults are not the value's own.
    fn first_fault(&mut self, schema: &'a Node, value: &Node) -> Option<String> {
        let faults = std::mem::take(&mut self.faults);
        let wanted = std::mem::replace(&mut self.wanted, 1);
        self.check(schema, value);
        let fault = self.faults.pop();
        self.faults = faults;
        self.wanted = wanted;
        fault
    }

    fn identity(&mut self, schema: &Node, value: &Node) {
        let own = type_of(value);
        let types = schema["type"].items();
        let fits = |name: &Node| match name.str() {
            "number" => matches!(value, Node::Number(_)),
            name => name == own || !TYPES.contains(&name),
        };
        if self.spend(types.len()) && !types.is_empty() && !types.iter().any(fits) {
            let names: Vec<_> = types.iter().map(Node::str).collect();
            self.fault(&format!("expected {}, got {own}", clip(&names.join(" or "), 80)));
        }
        for (keyword, given) in schema.entries() {
            let (allowed, words) = match (keyword.as_ref(), given) {
                ("const", _) => (std::slice::from_ref(given), ""),
                ("enum", Node::List(allowed)) => (allowed.as_slice(), "one of "),
                _ => continue,
            };
            let own = self.canonical(value);
            if !allowed.iter().any(|allowed| self.canonical(allowed) == own) && self.spend(0) {
                self.fault(&format!("expected {words}{}, got {}", shown(given), shown(value)));
            }
        }
    }

    fn number(&mut self, schema: &Node, own: &Number) {
        for (keyword, forbidden, words) in BOUNDS {
            let breaks = |bound: &&Number| forbidden.contains(&compare(own, bound));
            if let Some(bound) = number(&schema[keyword]).filter(breaks) {
                self.fault(&format!("expected {words} {bound}, got {own}"));
            }
        }
        if self.thorough
            && let Some(unit) = number(&schema["multipleOf"])
            && is_multiple(own, unit) != Some(true)
        {
            self.fault(&format!("expected a multiple of {unit}, got {own}"));
        }
    }

    fn size(&mut self, least: &Node, most: &Node, size: usize, [one, many]: [&str; 2]) {
        for (bound, forbidden, words) in [(least, Less, "at least"), (most, Greater, "at most")] {
            let bound = number(bound).and(bound.count());
            if let Some(bound) = bound.filter(|bound| (size as u64).cmp(bound) == forbidden) {
                let noun = if bound == 1 { one } else { many };
                self.fault(&format!("expected {words} {bound} {noun}, got {size}"));
            }
        }
    }

    fn text(&mut self, schema: &'a Node, text: &str) {
        if self.spend(text.len() / 256) {
            let nouns = ["character", "characters"];
            self.size(&schema["minLength"], &schema["maxLength"], text.chars().count(), nouns);
        }
        let pattern = &schema["pattern"];
        if pattern.as_str().and_then(|pattern| self.matches(pattern, text)) == Some(false) {
            self.fault(&format!("expected a match of the pattern {}", shown(pattern)));
        }
    }

    fn list(&mut self, schema: &'a Node, items: &[Node]) {
        self.size(&schema["minItems"], &schema["maxItems"], items.len(), ["item", "items"]);
        // Before draft 2020-12, `items` took the list that `prefixItems` now does.
        let (prefix, rest) = match &schema["items"] {
            Node::List(prefix) if self.thorough => (prefix.as_slice(), &schema["additionalItems"]),
            Node::List(prefix) => (prefix.as_slice(), &Node::Null),
            rest => (schema["prefixItems"].items(), rest),
        };
        for (at, item) in items.iter().enumerate() {
            if !self.spend(1) {
                return;
            } else if self.thorough || at >= prefix.len() {
                self.check_member(&at.to_string(), prefix.get(at).unwrap_or(rest), item);
            }
        }
        if self.thorough && schema["uniqueItems"] == Node::Bool(true) {
            let mut forms = BTreeSet::new();
            let mut all = items.iter().map(|item| self.canonical(item));
            if let Some(form) = all.find(|form| !forms.insert(form.clone())) {
                self.fault(&format!("expected unique items, got {} twice", clip(&form, 80)));
            }
        }
    }

    fn object(&mut self, schema: &'a Node, value: &Node) {
        let members = self.members(value);
        for name in schema["required"].items().iter().filter(|name| name.as_str().is_some()) {
            if self.spend(1) && members.binary_search_by(|it| it.0.cmp(name.str())).is_err() {
                self.fault(&format!("missing required property {}", shown(name)));
            }
        }
        if self.thorough {
            let nouns = ["property", "properties"];
            self.size(&schema["minProperties"], &schema["maxProperties"], members.len(), nouns);
        }
        let properties = &schema["properties"];
        for (key, member) in members {
            if !self.spend(1 + (properties.entries().len() + schema.entries().len()) / 16) {
                return;
            }
            let mut declared = !properties[key].is_null();
            self.check_member(key, &properties[key], member);
            // Also where it is not enforced, a pattern says which properties are not additional.
            for (pattern, part) in schema["patternProperties"].entries() {
                let matches = self.matches(pattern, key) != Some(false);
                declared |= matches;
                if matches && self.thorough {
                    self.check_member(key, part, member);
                }
            }
            match &schema["additionalProperties"] {
                _ if declared => {}
                Node::Bool(false) => {
                    self.fault(&format!("unexpected property {:?}", clip(key, 80)))
                }
                part => self.check_member(key, part, member),
            }
            if self.thorough {
                self.check_member(key, &schema["propertyNames"], &Node::Text(key.into()));
            }
        }
    }

    fn combinations(&mut self, schema: &'a Node, value: &Node) {
        if let Some(target) = resolve(self.root, schema["$ref"].str()) {
            self.check(target, value);
        }
        for part in schema["allOf"].items() {
            self.check(part, value);
        }
        for (keyword, most) in [("anyOf", usize::MAX), ("oneOf", 1)] {
            let Node::List(parts) = &schema[keyword] else { continue };
            let faults: Vec<_> =
                parts.iter().filter_map(|it| self.first_fault(it, value)).collect();
            match parts.len() - faults.len() {
                0 => self
                    .fault(&format!("fits none of {keyword} ({})", clip(&faults.join("; "), 400))),
                fits if fits > most => {
                    self.fault(&format!("expected to fit one of oneOf, fits {fits}"))
                }
                _ => {}
            }
        }
        if !schema["not"].is_null() && self.first_fault(&schema["not"], value).is_none() {
            self.fault("fits the schema under `not`");
        }
        if !schema["if"].is_null() {
            let branch = self.first_fault(&schema["if"], value).map_or("then", |_| "else");
            self.check(&schema[branch], value);
        }
    }

    /// Says whether `pattern` matches. It returns None if that is invalid or the steps run out.
    fn matches(&mut self, pattern: &'a str, text: &str) -> Option<bool> {
        if !self.spend(1 + self.patterns.len() / 16) {
            return None;
        }
        let known = self.patterns.iter().position(|known| known.0 == pattern);
        let at = known.unwrap_or_else(|| {
            self.patterns.push((pattern, Pattern::parse(pattern)));
            self.patterns.len() - 1
        });
        if known.is_none() && !self.spend(pattern.len() * 16) {
            return None;
        }
        let found = self.patterns[at].1.as_ref()?.is_in(text, self.steps.as_mut()?);
        if found.is_none() {
            self.steps = None;
        }
        found
    }

    /// Returns an object's members in order of name. Of two with one name the last counts, as in
    /// most readers of JSON.
    fn members<'v>(&mut self, value: &'v Node) -> Vec<(&'v str, &'v Node<'v>)> {
        let entries = if self.spend(value.entries().len()) { value.entries() } else { &[] };
        let mut order: Vec<_> = entries.iter().map(|entry| entry.0.as_ref()).zip(0..).collect();
        order.sort_unstable();
        let same_name = order.chunk_by(|a: &(&str, usize), b| a.0 == b.0);
        same_name.filter_map(<[_]>::last).map(|&(name, at)| (name, &entries[at].1)).collect()
    }

    /// Returns text that is equal for equal values, whatever their key order and the form of their
    /// numbers.
    fn canonical(&mut self, value: &Node) -> String {
        let parts: Vec<_> = match value {
            _ if !self.spend(2 + value.str().len() / 16) => return String::new(),
            Node::List(items) => items.iter().map(|item| self.canonical(item)).collect(),
            Node::Map(_) => {
                let members = self.members(value).into_iter();
                members.map(|(key, it)| format!("{key:?}:{}", self.canonical(it))).collect()
            }
            other => {
                let whole = number(other).and_then(whole);
                return whole.map_or_else(|| json::to_string(other), |whole| whole.to_string());
            }
        };
        let (open, close) = if matches!(value, Node::List(_)) { ('[', ']') } else { ('{', '}') };
        format!("{open}{}{close}", parts.join(","))
    }
}

/// Follows a `$ref`, but only one that points into the schema itself.
fn resolve<'a>(root: &'a Node, reference: &str) -> Option<&'a Node<'a>> {
    let pointer = percent_decode(reference.strip_prefix('#')?);
    let mut keys = pointer.split('/');
    keys.next().filter(|anchor| anchor.is_empty())?;
    let target = keys.try_fold(root, |node, key| match node {
        Node::List(items) => items.get(key.parse::<usize>().ok()?),
        _ => Some(&node[key.replace("~1", "/").replace("~0", "~").as_str()]),
    });
    target.filter(|target| !target.is_null())
}

fn type_of(value: &Node) -> &'static str {
    match value {
        Node::Null => "null",
        Node::Bool(_) => "boolean",
        Node::Number(number) if number.as_f64().is_some_and(|it| it.fract() == 0.0) => "integer",
        Node::Number(_) => "number",
        Node::Text(_) => "string",
        Node::List(_) => "array",
        Node::Map(_) => "object",
    }
}

fn shown(value: &Node) -> String {
    clip(&json::to_string(value), 200).into()
}

/// Returns the number. Unlike [`Node::number`], it takes no number in quotes.
fn number<'a>(value: &'a Node) -> Option<&'a Number> {
    if let Node::Number(number) = value { Some(number) } else { None }
}

fn whole(number: &Number) -> Option<i128> {
    let float = || number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e30);
    number.as_i128().or_else(|| Some(float()? as i128))
}

/// Compares two numbers exactly, also integers that a float cannot hold.
fn compare(a: &Number, b: &Number) -> Ordering {
    match (whole(a), whole(b)) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => a.as_f64().partial_cmp(&b.as_f64()).unwrap_or(Equal),
    }
}

/// Divides in decimal, as the numbers were written, so that 0.3 is a multiple of 0.1.
fn is_multiple(number: &Number, unit: &Number) -> Option<bool> {
    let decimal = |number: &Number| {
        let text = number.to_string();
        let unsigned = text.trim_start_matches('-');
        let (digits, power) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
        let places = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
        Some((digits.replace('.', "").parse::<u128>().ok()?, power.parse::<i32>().ok()? - places))
    };
    let (digits, power) = decimal(number)?;
    let (unit, unit_power) = decimal(unit)?;
    let unit = (power..unit_power).fold(unit, |unit, _| unit.saturating_mul(10));
    Some((unit_power..power).fold(digits.checked_rem(unit)?, |rest, _| rest * 10 % unit) == 0)
}
