//! What the server keeps between calls. All of it is bounded, and none of it changes a finished view.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;

use super::cache::{Cache, Key, key_of};
use super::original::Original;
use super::subject::Subject;
use super::view::{View, Viewed};
use crate::backend::Progress;
use crate::ensemble::{KeptPrograms, Shard};
use crate::error::{Error, Result};
use crate::measurements::Estimate;
use crate::run::{Request, Settled};
use crate::study::{Settings, Study};

const MAX_FINISHED_BYTES: usize = 128 << 20;
const MAX_SUBJECTS: usize = 4;
const MAX_CHOICES: usize = 64;
/// A kept program leaves inputs and statistics to the host. For more trajectories than this, a GPU does them faster than it
/// compiles.
const MAX_KEPT_TRAJECTORIES: u64 = 1 << 22;

/// What the pilot chose for one view, and what its fit found.
#[derive(Clone)]
struct Choice {
    settings: Settings,
    estimate: Option<Arc<Estimate>>,
}

/// How the latest view that is much like another one ran, which is a good enough guess for that one's previews.
#[derive(Clone)]
pub struct Precedent {
    pub settings: Settings,
    pub seconds_per_trajectory: f64,
}

pub struct Session {
    own: Option<Arc<Original>>,
    pub request: Request,
    programs: Arc<KeptPrograms>,
    subjects: Cache<Arc<Subject>>,
    choices: Cache<Choice>,
    pub precedents: Cache<Precedent>,
    /// The last messages of finished views.
    pub finished: Cache<Vec<Bytes>>,
}

impl Viewed<'_> {
    /// The same for views that differ only in their ranges and their sliders' values.
    pub fn family(&self) -> Key {
        let View { study, text, map, .. } = self.view;
        let inputs = map.as_ref().map(|plane| plane.sides.each_ref().map(|side| &side.input));
        key_of(&(study, text, inputs, self.raised))
    }
}

impl Session {
    pub fn new(study: Option<Arc<Study>>, request: Request) -> Self {
        Self {
            own: study.map(|study| Arc::new(Original::new(study))),
            request: Request { shard: Shard::WHOLE, has_usual_outputs: false, ..request },
            programs: Arc::default(),
            subjects: Cache::new(MAX_SUBJECTS),
            choices: Cache::new(MAX_CHOICES),
            precedents: Cache::new(MAX_CHOICES),
            finished: Cache::new(MAX_FINISHED_BYTES),
        }
    }

    pub fn own(&self) -> Option<&Original> {
        self.own.as_deref()
    }

    pub fn subject(&self, view: &View) -> Result<Arc<Subject>> {
        let key = key_of(&(&view.study, &view.text));
        if let Some(subject) = self.subjects.get(key) {
            return Ok(subject);
        }
        let original = match (&view.study, &self.own) {
            (Some(name), _) => Arc::new(Original::bundled(name)?),
            (None, Some(own)) => own.clone(),
            (None, None) => return Err(Error::Input("choose a study from the gallery".to_owned())),
        };
        let subject = Arc::new(Subject::read(original, view.text.as_deref())?);
        self.subjects.put(key, subject.clone(), 1);
        Ok(subject)
    }

    pub fn request_for(&self, trajectories: u64) -> Request {
        let programs = (trajectories <= MAX_KEPT_TRAJECTORIES).then(|| self.programs.clone());
        Request { programs, ..self.request.clone() }
    }

    /// How many kernels have been compiled and kept so far.
    pub fn compiled(&self) -> usize {
        self.programs.added()
    }

    fn choice_key(view: &View) -> Key {
        let grid = view.map.as_ref().map(|plane| (&plane.sides, plane.samples));
        key_of(&json!([view.study, view.text, view.values, grid]))
    }

    /// Settles a view's study as `run` would.
    pub fn settle(&self, view: &View, study: &Study, progress: Progress) -> Result<Settled> {
        let settled = Settled::by_pilot(study, &self.request.device, progress)?;
        if let Some(settings) = settled.study.settings.clone() {
            self.choices.put(
                Self::choice_key(view),
                Choice { settings, estimate: settled.study.estimate.clone() },
                1,
            );
        }
        Ok(settled)
    }

    /// The same, with no new pilot if the view has been settled before.
    pub fn settle_again(&self, view: &View, study: &Study, progress: Progress) -> Result<Settled> {
        match self.choices.get(Self::choice_key(view)) {
            Some(Choice { settings, estimate: Some(estimate) }) => {
                Settled::as_recorded(&study.with_estimate(estimate)?, settings)
            }
            Some(Choice { settings, estimate: None }) => Settled::as_recorded(study, settings),
            None => self.settle(view, study, progress),
        }
    }
}
