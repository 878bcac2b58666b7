//! Internal to Restante, with no stable interface: what can be asked of it, by whom, and how that looks over HTTP.

pub mod requests;
pub mod web;
pub mod words;
