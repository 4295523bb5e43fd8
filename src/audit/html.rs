//! Exports one page that needs nothing else and runs no script. All text goes through [`escaped`].

use super::steps::for_each_step;
use super::text::limit;
use super::timeline::{Entry, EntryKind, entries};
use super::totals::Totals;
use super::{JournalRef, Sink, Verdict, facts};
use crate::base::text::{diff_lines, head_and_tail, one_line, printable};
use crate::base::time::iso;

const MAX_BODY_BYTES: usize = 64 << 10;
const MAX_BARS: usize = 60;

fn escaped(text: &str) -> String {
    let pairs = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    pairs.iter().fold(printable(text), |text, (sign, name)| text.replace(*sign, name))
}

pub fn export(
    journal: &JournalRef,
    verdict: &Verdict,
    is_full: bool,
    out: Sink,
) -> Result<(), String> {
    let totals = Totals::of(journal);
    let mut page = include_str!("page.html").replace("$ID", &escaped(&totals.id));
    let cut = |text: &str| one_line(text, limit(300, is_full));
    let card = |good: bool, title: &str, text: &str| {
        let class = if good { "good" } else { "bad" };
        format!("<div class=\"card {class}\"><h2>{title}</h2><p>{}</p></div>", escaped(text))
    };
    page +=
        &format!("<p class=\"task\">{}</p><section class=\"pair\">", escaped(&cut(&totals.task)));
    let went_well = totals.outcome == "done" && !totals.has_failed() && !totals.is_damaged;
    let title = if went_well { "The run finished" } else { "The run did not finish well" };
    let told = if went_well && !totals.answer.is_empty() { &totals.answer } else { &totals.ending };
    page += &card(went_well, title, &format!("{}\n{}", facts::verdict(&totals), cut(told)));
    page += &match verdict {
        Ok(verified) => {
            let mut lines = vec![
                format!("{} lines chained; {}.", verified.lines, verified.findings()),
                format!("Head: {}", verified.head),
                format!("Signed: {}.", facts::signature(journal, verdict)),
            ];
            lines.extend(verified.notes.iter().map(|note| format!("Note: {note}.")));
            card(true, "The journal verifies", &lines.join("\n"))
        }
        Err(problem) => card(false, "The journal fails verification", problem),
    };
    page += "</section><dl>";
    for (name, fact) in facts::facts(&totals, is_full) {
        page += &format!("<dt>{name}</dt><dd>{}</dd>", escaped(&fact));
    }
    page += "</dl><h2>Files changed</h2>";
    if totals.changes.is_empty() {
        page += "<p class=\"dim\">None is recorded, or all were taken back.</p>";
    } else {
        page += "<table><tr><th>Change<th>Path<th>SHA-256 before<th>after";
        for change in &totals.changes {
            let [before, after] =
                [&change.before, &change.after].map(|hash| escaped(hash.as_deref().unwrap_or("–")));
            page += &format!(
                "<tr><td>{}<td>{}<td class=\"hash\">{before}<td class=\"hash\">{after}",
                change.kind(),
                escaped(&change.path)
            );
        }
        page += "</table>";
    }
    page += "<section class=\"pair\"><div>";
    let legend = "<i class=\"s0\"></i>in <i class=\"s1\"></i>out";
    page += &chart("Tokens by turn", legend, &totals.turns, 0..2, &|tokens| format!("{tokens:.0}"));
    page += "</div><div>";
    page += &chart("Cost by turn", "", &totals.turns, 2..3, &|usd| format!("${usd:.4}"));
    page += "</div></section>";
    out(page.as_bytes())?;
    timeline("Timeline", journal, is_full, out)?;
    for (path, agent) in &totals.agents {
        timeline(&format!("Subagent {path}"), agent, is_full, out)?;
    }
    out(b"</main></html>\n")
}

/// Draws stacked bars. With many turns, each bar is the sum of a few.
fn chart(
    title: &str,
    legend: &str,
    turns: &[[f64; 3]],
    series: std::ops::Range<usize>,
    spell: &dyn Fn(f64) -> String,
) -> String {
    let width = turns.len().div_ceil(MAX_BARS).max(1);
    let sum = |turns: &[[f64; 3]]| {
        series.clone().map(|at| turns.iter().map(|turn| turn[at]).sum()).collect()
    };
    let bars: Vec<Vec<f64>> = turns.chunks(width).map(sum).collect();
    let top = bars.iter().map(|bar| bar.iter().sum()).fold(0.0, f64::max);
    if top <= 0.0 {
        return format!("<h2>{title}</h2><p class=\"dim\">None was reported.</p>");
    }
    let mut chart = format!(
        "<h2>{title} <small>{legend}</small></h2><div class=\"chart\" role=\"img\" \
         aria-label=\"{title}\"><span>{}</span>",
        spell(top)
    );
    for (at, bar) in bars.iter().enumerate() {
        let first = at * width + 1;
        let values: Vec<_> = bar.iter().map(|value| spell(*value)).collect();
        let label =
            if at % bars.len().div_ceil(12) == 0 { first.to_string() } else { String::new() };
        let last = if width > 1 {
            format!(" to {}", (first + width - 1).min(turns.len()))
        } else {
            String::new()
        };
        chart +=
            &format!("<div title=\"turn {first}{last}: {}\"><b>{label}</b>", values.join(", "));
        for (series, value) in series.clone().zip(bar) {
            let height = 100.0 * value / top;
            chart += &format!("<i class=\"s{series}\" style=\"height:{height:.1}%\"></i>");
        }
        chart += "</div>";
    }
    chart + "</div>"
}

fn timeline(title: &str, journal: &JournalRef, is_full: bool, out: Sink) -> Result<(), String> {
    out(format!("<h2>{}</h2><ol>", escaped(title)).as_bytes())?;
    let visited = for_each_step(journal, &mut |step| {
        entries(&step).iter().try_for_each(|entry| out(row(step.seq, entry, is_full).as_bytes()))
    });
    let damage =
        visited.err().map(|cause| format!("<p class=\"card bad\">{}</p>", escaped(&cause)));
    out(format!("</ol>{}", damage.unwrap_or_default()).as_bytes())
}

fn row(seq: u64, entry: &Entry, is_full: bool) -> String {
    let Entry { at, kind, title, remark, body, is_diff, .. } = entry;
    let time = iso(*at);
    let when = format!("<time title=\"{time}, line {seq}\">{}</time>", &time[11..]);
    let title = escaped(&one_line(title, limit(200, is_full)));
    let heading = format!("<strong>{title}</strong> <small>{}</small>", escaped(remark));
    let mut body = escaped(&head_and_tail(body.trim_end(), limit(MAX_BODY_BYTES, is_full)));
    if *is_diff {
        let paint = |(sign, line): (char, &str)| match sign {
            '+' => format!("<ins>{line}</ins>"),
            '-' => format!("<del>{line}</del>"),
            _ => line.into(),
        };
        body = diff_lines(&body).into_iter().map(paint).collect();
    }
    let open =
        if *is_diff || matches!(kind, EntryKind::User | EntryKind::Model) { " open" } else { "" };
    let content = if body.is_empty() {
        format!("<div>{heading}</div>")
    } else {
        format!("<details{open}><summary>{heading}</summary><pre>{body}</pre></details>")
    };
    let class = match kind {
        EntryKind::User => "user",
        EntryKind::Model => "model",
        EntryKind::Call => "call",
        EntryKind::Failure => "bad",
        EntryKind::Denied => "denied",
        EntryKind::Note => "note",
    };
    format!("<li class=\"{class}\">{when}{content}</li>\n")
}
