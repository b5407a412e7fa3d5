use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use super::fallback::fall_back;
use super::*;
use crate::document::Origin;
use crate::error::{DeviceFault, Error};
use crate::study::Study;

/// x = k t, which every method gets exactly: trajectory i ends at x = i.
fn ramps(count: u64) -> Problem {
    let last = count - 1;
    problem(&format!(
        "[system]\nrates = {{ x = 'k' }}\n[parameters]\nk = {{ from = 0, to = {last}, points = {count} }}
        [solver]\nmethod = 'rk4'\nprecision = 'f64'\ndt = 0.5\nuntil = 1"
    ))
}

/// Eight equal trajectories, each long enough to be stopped on the way.
const LONG: &str = "[system]\nrates = { x = 'v', v = '-x' }\n[initial]\nx = 1\n[ensemble]\nsamples = 8
    [solver]\nmethod = 'rk4'\nprecision = 'f64'\ndt = 0.001\nuntil = 200";

fn problem(study: &str) -> Problem {
    Study::read(&Origin::Text(study.to_owned()), &[], Default::default()).unwrap().problem
}

fn selection(problem: &Problem, part_size: u64, shard: Shard) -> Selection {
    let mut selection = Selection::new(problem, None);
    selection.part_size = part_size;
    selection.shard = shard;
    selection
}

fn engines(problem: &Problem, count: usize, capacity: usize) -> Vec<Engine> {
    let mut engines = Engine::on_each(problem, &vec![Device::Cpu; count], Tamper::default(), None).unwrap();
    for engine in &mut engines {
        engine.capacity = capacity;
    }
    engines
}

fn rows(
    problem: &Problem,
    selection: &Selection,
    engines: &mut [Engine],
    archive: Option<&dyn Archive>,
) -> Chunk {
    let mut rows = Chunk::empty(problem);
    let job = Job { problem, selection, archive, checks: false, progress: &|_| Ok(()) };
    job.run(engines, &mut [&mut rows]).unwrap();
    rows
}

/// The ends of [`ramps`], without their rounding.
fn ramp_ends(chunk: &Chunk) -> Vec<u64> {
    chunk.ends.state[0].iter().map(|x| x.round() as u64).collect()
}

#[test]
fn shards_take_every_index_once() {
    let problem = ramps(23);
    for part_size in [1, 4, 23, 32] {
        for count in [1, 2, 5, 7] {
            let mut taken = Vec::new();
            for index in 0..count {
                let selection = selection(&problem, part_size, Shard { index, count });
                let indices = selection.runs(&selection.parts().collect::<Vec<_>>()).to_vec();
                assert!(indices.iter().all(|i| i / part_size % count == index));
                assert_eq!(selection.count(), indices.len() as u64);
                let spread = selection.spread(3);
                assert_eq!(spread.len(), indices.len().min(3));
                assert!(spread.iter().all(|i| indices.contains(i)));
                taken.extend(indices);
            }
            taken.sort_unstable();
            assert_eq!(taken, Vec::from_iter(0..23));
        }
    }
}

#[test]
fn chunks_reach_the_sinks_in_order_however_they_are_cut() {
    let problem = ramps(50);
    for (devices, capacity) in [(1, 1000), (1, 3), (1, 9), (3, 8)] {
        for shard in [Shard::WHOLE, Shard { index: 1, count: 3 }] {
            let selection = selection(&problem, 4, shard);
            let rows = rows(&problem, &selection, &mut engines(&problem, devices, capacity), None);
            let expected: Vec<u64> = (0..50).filter(|i| i / 4 % shard.count == shard.index).collect();
            assert_eq!(rows.inputs.indices, expected);
            assert_eq!(ramp_ends(&rows), expected);
        }
    }
}

/// An archive of [`ramps`] in parts of two. It keeps each part's ends, and panics if one is stored twice.
struct Shelf<'a> {
    problem: &'a Problem,
    parts: Mutex<BTreeMap<u64, Vec<f64>>>,
    checkpoints: Checkpoints,
}

impl Archive for Shelf<'_> {
    fn has(&self, part: u64) -> bool {
        self.parts.lock().unwrap().contains_key(&part)
    }

    fn load(&self, part: u64) -> Result<Option<StoredPart>> {
        let Some(x) = self.parts.lock().unwrap().get(&part).cloned() else { return Ok(None) };
        let inputs = self.problem.inputs(vec![2 * part, 2 * part + 1]);
        let ends = Ends { state: vec![x], ..Ends::blank(self.problem, 2) };
        let stamp = DeviceStamp::new(&Device::Cpu);
        Ok(Some(StoredPart { chunk: Chunk { inputs, ends }, stamp, has_all_columns: true }))
    }

    fn store(&self, part: u64, chunk: &Chunk, first_row: usize, _: &DeviceStamp) -> Result<()> {
        assert_eq!(chunk.inputs.indices[first_row], 2 * part);
        let x = chunk.ends.state[0][first_row..first_row + 2].to_vec();
        assert!(self.parts.lock().unwrap().insert(part, x).is_none(), "part {part} was stored again");
        Ok(())
    }

    fn checkpoints(&self) -> Option<&Checkpoints> {
        Some(&self.checkpoints)
    }
}

fn checkpoints(folder: &tempfile::TempDir) -> Checkpoints {
    Checkpoints { folder: folder.path().to_owned(), interval: Duration::from_secs(3600) }
}

#[test]
fn a_stored_part_stands_even_where_a_checkpoint_spans_it() {
    let problem = ramps(8);
    for has_checkpoint in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        if has_checkpoint {
            std::fs::write(folder.path().join("0+8"), "left by another version").unwrap();
        }
        let parts = Mutex::new(BTreeMap::from([(1, vec![102.0, 103.0])]));
        let shelf = Shelf { problem: &problem, parts, checkpoints: checkpoints(&folder) };
        let selection = selection(&problem, 2, Shard::WHOLE);
        let rows = rows(&problem, &selection, &mut engines(&problem, 1, 100), Some(&shelf));
        assert_eq!(ramp_ends(&rows), [0, 1, 102, 103, 4, 5, 6, 7]);
        assert!((0..4).all(|part| shelf.has(part)));
    }
}

/// Takes four trajectories to their ends, or with `stops` a little past half way.
/// Returns the share of the work that was done at the start, and the ends.
fn go_on(study: &str, indices: [u64; 4], checkpoints: &Checkpoints, stops: bool) -> (f64, Result<Ends>) {
    let problem = problem(study);
    let at_start = std::sync::OnceLock::new();
    let progress = |done: f64| {
        at_start.get_or_init(|| done / 4.0);
        if stops && done > 2.0 { Err(Error::Interrupted) } else { Ok(()) }
    };
    let watch = Watch { checkpoints: Some(checkpoints), ..Watch::new(&progress) };
    let trace = engines(&problem, 1, 4)[0].trace(&problem, &problem.inputs(indices.into()), &watch);
    (*at_start.get().unwrap(), trace.map(|trace| trace.ends))
}

fn stopped_half_way(folder: &tempfile::TempDir) -> Checkpoints {
    let checkpoints = checkpoints(folder);
    assert!(matches!(go_on(LONG, [0, 1, 2, 3], &checkpoints, true).1, Err(Error::Interrupted)));
    assert_eq!(checkpoints.count_from(0), Some(4));
    checkpoints
}

#[test]
fn a_checkpoint_goes_on_to_the_same_bits() {
    let folder = tempfile::tempdir().unwrap();
    let straight = go_on(LONG, [0, 1, 2, 3], &checkpoints(&folder), false).1.unwrap();
    assert!((straight.state[0][0] - 200f64.cos()).abs() < 1e-9);

    let checkpoints = stopped_half_way(&folder);
    let (at_start, resumed) = go_on(LONG, [0, 1, 2, 3], &checkpoints, false);
    assert!(at_start > 0.5 && at_start < 1.0, "{at_start}");
    assert_eq!(resumed.unwrap().state, straight.state);

    checkpoints.discard(&(4..8).collect());
    assert!(!checkpoints.is_empty());
    checkpoints.discard(&(0..4).collect());
    assert!(checkpoints.is_empty());
}

#[test]
fn a_checkpoint_of_another_study_shard_or_layout_is_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoints = stopped_half_way(&folder);
    let others = [
        (LONG.replace("'-x'", "'-4*x'"), [0, 1, 2, 3], 400f64.cos()),
        (LONG.replace("x = 1", "x = 2"), [0, 1, 2, 3], 2.0 * 200f64.cos()),
        (LONG.to_owned(), [0, 1, 4, 5], 200f64.cos()),
        (LONG.replace("v = '-x'", "v = '-x', w = 'x'"), [0, 1, 2, 3], 200f64.cos()),
    ];
    for (study, indices, expected) in others {
        let (at_start, ends) = go_on(&study, indices, &checkpoints, false);
        assert_eq!(at_start, 0.0, "{study}");
        assert!((ends.unwrap().state[0][0] - expected).abs() < 1e-8, "{study}");
    }
}

#[test]
fn a_damaged_checkpoint_is_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let checkpoints = stopped_half_way(&folder);
    let path = folder.path().read_dir().unwrap().next().unwrap().unwrap().path();
    let sound = std::fs::read(&path).unwrap();
    let mut flipped = sound.clone();
    flipped[sound.len() / 2] ^= 1;
    for damaged in [&flipped[..], &sound[..sound.len() - 1], &[]] {
        std::fs::write(&path, damaged).unwrap();
        assert_eq!(go_on(LONG, [0, 1, 2, 3], &checkpoints, false).0, 0.0);
    }
}

fn fault(cause: &str) -> DeviceFault {
    DeviceFault::new(cause).with_advice("try `--device cpu`")
}

#[test]
fn only_a_device_fault_under_auto_falls_back_to_the_cpu() {
    let problem = ramps(3);
    let fall_back = |error, choice| fall_back(error, &problem, &choice, Tamper::default());
    let log = "a card failed: it said; no\n  shader: warning X4000\n  error X3511; too long";
    for error in [Error::Device(fault(log)), Error::DeviceMemory(fault(log))] {
        assert!(
            matches!(fall_back(error.clone(), DeviceChoice::Gpu(None)), Err(kept) if kept.to_string() == error.to_string())
        );
        let mut engines = fall_back(error, DeviceChoice::Auto).unwrap();
        let warning = engines[0].stamp.fallback.clone().unwrap();
        let cause = "the CPU took over, because a card failed: it said; no error X3511; too long; `lagrangia";
        assert!(warning.starts_with(cause), "{warning}");
        assert_eq!(engines[0].warnings, [warning]);
        assert_eq!(
            ramp_ends(&rows(&problem, &Selection::new(&problem, None), &mut engines, None)),
            [0, 1, 2]
        );
    }
    let mistake = Error::Input("a mistake".to_owned());
    assert!(matches!(fall_back(mistake, DeviceChoice::Auto), Err(Error::Input(_))));
}

#[test]
fn a_lack_of_memory_halves_the_batch_and_another_fault_shortens_dispatches() {
    let problem = ramps(2);
    let mut engine = engines(&problem, 1, 100).remove(0);
    let mut tried = Vec::new();
    let outcome = engine.with_retries(&problem, 40, |_, &mut count| {
        tried.push(count);
        match tried.len() {
            1 | 2 => Err(Error::DeviceMemory(fault("full; really"))),
            3 => Err(Error::Device(fault("lost"))),
            _ => Ok(()),
        }
    });
    assert!(outcome.is_ok());
    assert_eq!(tried, [40, 20, 10, 10]);
    assert_eq!(engine.dispatch_scale, 0.25);
    assert_eq!(engine.warnings[0], "full; really; its chunks were halved");
    assert!(engine.warnings[2].starts_with("lost; it was opened again"));

    let interrupted: Result<()> = engine.with_retries(&problem, 40, |_, _| Err(Error::Interrupted));
    assert!(matches!(interrupted, Err(Error::Interrupted)));
    assert_eq!(engine.warnings.len(), 3);
}
