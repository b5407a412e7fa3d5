//! The explorer: a local server that runs whatever view of a study its page asks for. The page is in `page/`.
//!
//! A [`View`](view::View) is only overrides of a study's text. So each picture is that of an ordinary study, which is read,
//! settled, integrated and checked as `run` would, and which the page can export.

// In order of dependence.
mod cache;
mod reply;

mod original;
mod subject;
mod view;

mod session;

mod cells;
mod export;
mod pictures;
mod replay;

mod calls;
mod guard;
mod page;
mod server;

pub use server::Server;
