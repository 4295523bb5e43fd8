//! What clients may ask that needs no open session.

pub enum Query {}
