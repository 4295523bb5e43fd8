//! Tells the model, before its next step, what it has not asked for and needs to know: that a job
//! has ended, or that a folder in which it now works has instructions of its own.

use super::context::TurnContext;
use super::extension::TurnResult;
use crate::api::Kind;
use crate::journal::record::Record;
use crate::message::{Message, UserMessage};
use crate::workspace::instructions::Instructions;
use std::path::Path;

pub fn tell_of_jobs(turn: &mut TurnContext) -> TurnResult {
    for job in turn.history().jobs.clone() {
        let Some(news) = turn.env.jobs.news_of(job) else { continue };
        if news.is_lost {
            turn.emit(Kind::Notice(news.text.clone()));
        }
        if !news.text.is_empty() {
            turn.inject_message(format!("[{}]", news.text))?;
        }
        turn.record(Record::JobEnded { job, exit_code: news.exit_code })?;
    }
    Ok(())
}

pub fn tell_of_instructions(turn: &mut TurnContext) -> TurnResult {
    let env = turn.env.clone();
    if env.settings.system_prompt.is_some() && turn.is_main() {
        return Ok(());
    }
    let visible = |path: &Path, content| env.may_show("read", path, content);
    for folder in std::mem::take(&mut turn.entered.new) {
        let Instructions { sections, warnings, .. } =
            Instructions::of_folder(&env.settings, &visible, &folder);
        for warning in warnings {
            turn.warn_once(warning);
        }
        for section in sections {
            let shown = env.scope.show(&folder);
            let mut text = format!("[For work in {shown}/]\n{}", section.text);
            env.secrets.mask(&mut text);
            let is_in_prompt =
                turn.request_settings()?.prompt.iter().any(|it| it.source == section.source);
            let mut given = turn.history().messages.iter().filter_map(Message::instructions);
            if !is_in_prompt && !given.any(|given| given == text) {
                turn.record(Record::User(UserMessage::instructions(text)))?;
            }
        }
    }
    Ok(())
}
