//! Masks secrets in text that a protocol makes itself. What the engine answers is masked already.
#![allow(dead_code, reason = "a build may leave out the protocols that need it")]

use crate::config::Settings;
use crate::policy::secrets::Secrets;

pub struct Redactor(Secrets);

impl Redactor {
    pub fn of(settings: &Settings) -> Self {
        Self(Secrets::of(settings))
    }

    pub fn mask(&self, text: &mut String) {
        self.0.mask(text);
    }
}
