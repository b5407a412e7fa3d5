//! A second integration of each orbit, with no tangent vectors and on another device.

use nalgebra::DMatrix;

use super::return_map::{Grade, ReturnMap, by_cycle};
use super::{Orbit, Section};
use crate::backend::Progress;
use crate::continuation::{Cycle, Equations, Solution};
use crate::ensemble::{Device, Engine};
use crate::error::{Error, Result};
use crate::flow::{Arrival, Ending, Flow, Specification};
use crate::problem::Problem;
use crate::sampling::spread;

const RTOL: f64 = 1e-11;
/// A leg must end this near its node, times the orbit's growth over that leg; and within this share of its time.
const AGREES: f64 = 1e-6;
/// So that an early hit, which the search was blind to, shows.
const BLIND_SHARE: f64 = 1e-7;
/// The orbits that are integrated at once.
const BATCH: usize = 4096;
/// The orbits whose multipliers the reference finds too, and how near those must be.
const SAMPLE: usize = 16;
const MULTIPLIERS_AGREE: f64 = 1e-3;

pub struct Witness<'a> {
    section: &'a Section<'a>,
    flow: Flow,
    /// The hits that a leg covers. With impacts it runs through one, since a restart there could miss or repeat an event.
    hits: u32,
    progress: Progress<'a>,
}

impl<'a> Witness<'a> {
    pub fn new(section: &'a Section<'a>, device: &Device, progress: Progress<'a>) -> Result<Self> {
        let hits = if section.motion.has_jumps() { 2 } else { 1 };
        let specification = Specification {
            ending: Ending::Hit { event: section.event, count: hits },
            by_components: Vec::new(),
            by_parameters: Vec::new(),
            sizes: section.frame.sizes.clone(),
            rtol: RTOL,
            intervals: None,
        };
        let flow = Flow::new(section.motion, &specification, &|problem| Engine::new(problem, device))?;
        Ok(Self { section, flow, hits, progress })
    }

    /// The orbits that close, with their hits.
    pub fn confirmed(&mut self, mut orbits: Vec<Orbit>) -> Result<Vec<Orbit>> {
        for batch in orbits.chunks_mut(BATCH) {
            let cycles: Vec<&Cycle> = batch.iter().map(|orbit| &orbit.cycle).collect();
            let arrivals =
                self.flow.map(&self.section.legs(&cycles, self.hits, BLIND_SHARE), self.progress)?;
            let pairs = batch.iter().zip(by_cycle(&cycles, &arrivals));
            let hits: Vec<_> = pairs.map(|(orbit, (_, arrivals))| self.hits_of(orbit, arrivals)).collect();
            for (orbit, hits) in batch.iter_mut().zip(hits) {
                orbit.hits = hits.unwrap_or(DMatrix::zeros(0, 0));
            }
        }
        orbits.retain(|orbit| !orbit.hits.is_empty());
        Ok(orbits)
    }

    fn hits_of(
        &self,
        Orbit { cycle, spectrum, .. }: &Orbit,
        arrivals: &[Option<Arrival>],
    ) -> Option<DMatrix<f64>> {
        let frame = self.section.frame;
        let count = cycle.len();
        let covered = self.hits as usize;
        let largest = spectrum.values.first().map_or(1.0, |value| value.norm_sqr().sqrt()).max(1.0);
        let allowed = AGREES * largest.powf(covered as f64 / count as f64).min(1e3);
        let mut hits = DMatrix::zeros(frame.sizes.len(), count);
        for (node, arrival) in arrivals.iter().enumerate() {
            let Arrival { duration, state, recorded, .. } = arrival.as_ref()?;
            let end = (node + covered) % count;
            let expected: f64 = (node..node + covered).map(|k| cycle.durations[k % count]).sum();
            let miss =
                frame.offset(state.as_slice(), cycle, end)?.amax().max((duration / expected - 1.0).abs());
            (miss <= allowed * cycle.magnitude()).then_some(())?;
            // The node is the more accurate, where no jump tells the two apart.
            let is_node = recorded == state.as_slice();
            hits.column_mut(end).copy_from_slice(&if is_node {
                frame.state(cycle, end)
            } else {
                recorded.clone()
            });
        }
        Some(hits)
    }
}

/// Fails if the reference finds other multipliers for a sample of the orbits.
pub fn confirm_multipliers(section: &Section, orbits: &[Orbit], progress: Progress) -> Result<()> {
    let sample: Vec<&Orbit> =
        spread(orbits.len() as u64, SAMPLE).into_iter().map(|k| &orbits[k as usize]).collect();
    let open = |problem: &Problem| Engine::new(problem, &Device::Reference);
    let mut reference = ReturnMap::new(section, Grade::Fine, &open, progress)?;
    let linearisations = reference.linearise(&sample.iter().map(|orbit| &orbit.cycle).collect::<Vec<_>>())?;
    for (orbit, linearisation) in sample.into_iter().zip(linearisations) {
        let Some(linearisation) = linearisation else { continue };
        let solution = Solution { cycle: orbit.cycle.clone(), linearisation, error: 0.0, iterations: 0 };
        let Some(spectrum) = reference.spectra(&[&solution]).remove(0) else { continue };
        for (own, other) in orbit.spectrum.values.iter().zip(&spectrum.values) {
            let [own, other] = [own, other].map(|value| value.norm_sqr().sqrt());
            if (own - other).abs() > MULTIPLIERS_AGREE * own.max(1.0) {
                return Err(Error::Disagrees(format!(
                    "the CPU disagrees with the reference, so do not trust these results. The orbit of period {} has a \
                     multiplier of modulus {own} on the one, and {other} on the other",
                    orbit.cycle.period()
                )));
            }
        }
    }
    Ok(())
}
