//! Stands in for `web` in a build without that feature, which has no `--listen`.

use super::Stop;
use super::flags::{Args, Flag};
use crate::api::Open;
use crate::wire::transport::stdio::Listener;

pub(super) const LISTEN: &[Flag] = &[];

pub(super) fn listener(_: &Args, _: &Open) -> Result<Option<Listener>, Stop> {
    Ok(None)
}
