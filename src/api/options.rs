//! How a study is run.

use std::ops::ControlFlow;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::run::{Request, Survey};

type Listener = dyn Fn(f64) -> ControlFlow<()> + Send + Sync;

/// How to run a study. By default: on a hardware GPU if there is one, else on the CPU, and checked.
///
/// ```
/// use std::ops::ControlFlow;
/// use lagrangia::{Error, Options, Study};
///
/// let impatient = Options::default().device("cpu").progress(|_| ControlFlow::Break(()));
/// assert!(matches!(Study::open("pendulum")?.run(&impatient), Err(Error::Interrupted)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Options {
    device: String,
    pub(super) checks: bool,
    converge: bool,
    shard: [u32; 2],
    pub(super) must_be_whole: bool,
    listener: Option<Arc<Listener>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            device: "auto".to_owned(),
            checks: true,
            converge: false,
            shard: [0, 1],
            must_be_whole: false,
            listener: None,
        }
    }
}

impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options").field("device", &self.device).finish_non_exhaustive()
    }
}

impl Options {
    /// `auto`, `gpu`, `gpu:NUMBER`, `gpu:NAME`, `gpu:all`, `cpu` or `reference`; or several, with commas.
    pub fn device(self, device: &str) -> Self {
        Self { device: device.to_owned(), ..self }
    }

    /// Whether to check a sample against the f64 reference. Without that, nothing says how far to trust a run.
    pub fn check(self, checks: bool) -> Self {
        Self { checks, ..self }
    }

    /// Whether to rerun a sample with a tighter step in f64, and say in the summary which results have converged.
    pub fn converge(self, converge: bool) -> Self {
        Self { converge, ..self }
    }

    /// Runs only share `index` of `count`, from 0, so that several jobs can fill one run folder.
    pub fn shard(self, index: u32, count: u32) -> Self {
        Self { shard: [index, count], ..self }
    }

    /// Whether [`report`](crate::report()) and [`Solution::open`](crate::Solution::open) refuse a run folder that lacks
    /// parts, and write nothing. By default they warn, and cover the rest.
    pub fn require_whole(self, must_be_whole: bool) -> Self {
        Self { must_be_whole, ..self }
    }

    /// What these devices can serve on this machine, as text to send to [`Study::start_folder`](crate::Study::start_folder).
    pub fn survey(&self) -> Result<String> {
        Ok(serde_json::json!(Survey::of(&self.request()?.device)?).to_string())
    }

    /// Hears, often and from any thread, the share of the work that is done. `Break` ends the run with
    /// [`Error::Interrupted`].
    pub fn progress(self, listener: impl Fn(f64) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    pub(super) fn tell(&self, share: f64) -> Result<()> {
        match &self.listener {
            Some(listener) if listener(share).is_break() => Err(Error::Interrupted),
            _ => Ok(()),
        }
    }

    pub(super) fn request(&self) -> Result<Request> {
        let refuse =
            |name: &str, value: &str, why: String| Error::Input(format!("invalid {name} `{value}`: {why}"));
        let shard = format!("{}/{}", self.shard[0], self.shard[1]);
        Ok(Request {
            device: self.device.parse().map_err(|why| refuse("device", &self.device, why))?,
            shard: shard.parse().map_err(|why| refuse("shard", &shard, why))?,
            checks: self.checks,
            converge: self.converge,
            must_be_whole: self.must_be_whole,
            has_usual_outputs: false,
            ..Request::default()
        })
    }
}
