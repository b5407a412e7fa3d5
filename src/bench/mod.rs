//! Times studies on devices over growing ensembles. No speed is given without its error and its check.

mod measure;
mod peak;
mod results;
mod suite;
pub mod work_precision;

use std::path::{Path, PathBuf};
use std::time::Instant;

pub use results::{Case, Results, Verdict};

use crate::backend::Progress;
use crate::backend::gpu::Adapter;
use crate::ensemble::{Device, DeviceChoice, Engine, Tamper};
use crate::error::{Error, Result};
use crate::folder::refuse_file_in_a_folder;
use crate::formats::PendingFile;
use crate::lower::lower;
use crate::output::Format;
use crate::precision::Precision;
use crate::problem::Problem;
use crate::run::{OutputKind, Settled, beside};
use crate::study::Study;

/// A software adapter takes longer to compile a step of more operations in f32x2 than the whole suite should.
const MAX_F32X2_FLOPS_IN_SOFTWARE: usize = 300;

pub struct Benchmark {
    /// `None` is the fixed suite.
    pub study: Option<Study>,
    /// `None` is every device.
    pub device: Option<DeviceChoice>,
    /// `None` is each one, or for a study its own.
    pub precision: Option<Precision>,
    pub seconds: f64,
    pub outputs: Vec<PathBuf>,
    pub tamper: Tamper,
}

/// Studies of one precision, for one device.
struct Group {
    /// As `--device` calls it.
    label: String,
    device: Device,
    studies: Vec<Study>,
}

enum Contents {
    Json,
    /// Of the study with this name.
    Plot(String, Format),
}

fn publish(
    outputs: Vec<(Contents, PendingFile)>,
    results: &impl serde::Serialize,
    draw: impl Fn(&str, Format) -> Vec<u8>,
) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for (contents, mut file) in outputs {
        match contents {
            Contents::Json => file.write(format!("{:#}\n", serde_json::json!(results)).as_bytes())?,
            Contents::Plot(study, format) => file.write(&draw(&study, format))?,
        }
        files.push(file);
    }
    PendingFile::publish(files)
}

impl Benchmark {
    /// A device's failure is noted in its cases, and the rest go on.
    pub fn run(&self, progress: Progress) -> Result<(Results, Vec<PathBuf>)> {
        let groups = self.groups(progress)?;
        let began = Instant::now();
        let outputs = self.open_outputs(&groups[0].studies)?;
        let count: usize = groups.iter().map(|group| group.studies.len()).sum();
        let mut cases = Vec::new();
        for Group { label, device, studies } in &groups {
            let precision = device.serves(studies[0].problem.solver.precision);
            let peak_flops = match device {
                Device::Reference => None,
                _ => peak::peak(device, precision, &|_| progress(0.0)).ok(),
            };
            for study in studies {
                let done = cases.len();
                // Each case gets an equal share of what is left, and at least half its share of the whole.
                let left = self.seconds - began.elapsed().as_secs_f64();
                let seconds = (left / (count - done) as f64).max(self.seconds / count as f64 / 2.0);
                let mut case = Case::new(label, device, study, precision, peak_flops);
                match self
                    .measure(&mut case, study, device, seconds, &|_| progress(done as f64 / count as f64))
                {
                    Ok(()) => {}
                    Err(Error::Interrupted) => return Err(Error::Interrupted),
                    Err(why) => {
                        case.verdict = Verdict::Failed;
                        case.reason = Some(why.to_string());
                        case.sizes.clear();
                    }
                }
                cases.push(case);
            }
        }
        let mut results = Results {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            suite: self.study.is_none().then_some(suite::NUMBER),
            study: self.study.as_ref().map(|study| study.recipe.study.clone()),
            cases,
        };
        results.find_crossovers();

        let written = publish(outputs, &results, |study, format| results.draw(study, format))?;
        Ok((results, written))
    }

    fn measure(
        &self,
        case: &mut Case,
        study: &Study,
        device: &Device,
        seconds: f64,
        progress: Progress,
    ) -> Result<()> {
        let problem = &Problem { saving: None, ..study.problem.clone() };
        if self.study.is_none()
            && case.device.software
            && case.precision == Precision::F32x2.name()
            && lower(problem, Precision::F32)?.kernel.flops_per_step() > MAX_F32X2_FLOPS_IN_SOFTWARE
        {
            case.verdict = Verdict::Skipped;
            case.reason = Some("too slow to compile on a software adapter".to_owned());
            return Ok(());
        }
        let mut engine = Engine::on_each(problem, std::slice::from_ref(device), self.tamper, None)?.remove(0);
        measure::measure(case, problem, &mut engine, seconds, progress)
    }

    fn groups(&self, progress: Progress) -> Result<Vec<Group>> {
        let adapters = Adapter::all();
        let devices = match &self.device {
            Some(choice) => Device::select(choice, Precision::F32)?,
            None => Adapter::distinct(adapters.clone())
                .into_iter()
                .map(Device::Gpu)
                .chain([Device::Cpu])
                .collect(),
        };
        let mut groups = Vec::new();
        for device in devices {
            let label = match &device {
                Device::Gpu(adapter) => {
                    format!("gpu:{}", adapters.iter().position(|other| other.is(adapter)).unwrap_or(0))
                }
                Device::Cpu => "cpu".to_owned(),
                Device::Reference => "reference".to_owned(),
            };
            if let Some(study) = &self.study {
                let choice = label.parse().map_err(Error::Input)?;
                let study = Study::clone(&Settled::by_pilot(study, &choice, progress)?.study);
                groups.push(Group { label, device, studies: vec![study] });
                continue;
            }
            for precision in self.precisions_of(&device) {
                let studies = suite::studies(precision)?;
                groups.push(Group { label: label.clone(), device: device.clone(), studies });
            }
        }
        Ok(groups)
    }

    fn precisions_of(&self, device: &Device) -> Vec<Precision> {
        let is_wanted = |&precision: &Precision| match (self.precision, device) {
            (Some(only), _) => precision == only,
            (None, Device::Gpu(adapter)) => adapter.offers(precision),
            (None, _) => device.serves(precision) == precision,
        };
        Precision::ALL.into_iter().filter(is_wanted).collect()
    }

    fn is_input(&self, path: &Path) -> bool {
        let mut inputs = self.study.iter().flat_map(|study| study.files_read.keys());
        inputs.any(|input| input.canonicalize().ok() == path.canonicalize().ok())
    }

    /// A picture gets a file for each of the studies' names.
    fn open_outputs(&self, studies: &[Study]) -> Result<Vec<(Contents, PendingFile)>> {
        let mut names: Vec<&str> = studies.iter().map(|study| study.recipe.name.as_str()).collect();
        names.dedup();
        let mut outputs = Vec::new();
        for path in &self.outputs {
            if self.is_input(path) {
                return Err(Error::Input(format!(
                    "{} would overwrite the study or one of its files",
                    path.display()
                )));
            }
            refuse_file_in_a_folder(path, None)?;
            match OutputKind::of(path) {
                Some(OutputKind::Summary) => outputs.push((Contents::Json, PendingFile::create(path)?)),
                Some(OutputKind::Picture(format)) => {
                    for &name in &names {
                        let path = if names.len() > 1 { beside(path, name) } else { path.clone() };
                        outputs.push((Contents::Plot(name.to_owned(), format), PendingFile::create(&path)?));
                    }
                }
                _ => {
                    return Err(Error::Input(format!(
                        "cannot tell what to write to {}: expected a name ending in .json, .png, .svg or .pdf",
                        path.display()
                    )));
                }
            }
        }
        Ok(outputs)
    }
}
