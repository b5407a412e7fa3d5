//! Generated kernels against hand-written ones, as ratios within one run.
//!
//! The generated side is timed from inputs to results; the hand-written side only while it steps.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use lagrangia::internals::{Adapter, Device, Gpu};
use lagrangia::{Options, Study};
use wgpu::util::DeviceExt;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/baselines");
const SIDE: u32 = 512;
const STEPS: f64 = (SIDE * SIDE) as f64 * 1000.0;

const ROUNDS: usize = 7;

fn steps_per_second(run: impl FnOnce()) -> f64 {
    let began = Instant::now();
    run();
    STEPS / began.elapsed().as_secs_f64()
}

/// The two take turns, so that a busy spell on the machine slows both. Each keeps its best round.
/// The C program reports the best of five, so in each turn the generated side has `repeats` too.
fn compare((name, device): (&str, &Device), repeats: usize, by_hand: impl Fn() -> f64) {
    let study = Study::open(Path::new(FOLDER).join("double_pendulum.toml")).unwrap();
    let mut model = study.compile(&Options::default().device(name)).unwrap();
    let mut run = || drop(model.run([("", []); 0]).unwrap());
    // This one compiles and is checked.
    run();
    let mut ours = 0f64;
    let mut theirs = 0f64;
    for _ in 0..ROUNDS {
        ours = (0..repeats).map(|_| steps_per_second(&mut run)).fold(ours, f64::max);
        theirs = theirs.max(by_hand());
    }
    let info = device.info();
    println!(
        "{} ({}{}): {:.0} million steps a second, {:.0} by hand, ratio {:.2}",
        info.name,
        info.driver,
        if info.software { ", a software adapter" } else { "" },
        ours / 1e6,
        theirs / 1e6,
        ours / theirs
    );
}

fn hand_written_wgsl(adapter: &Adapter) -> impl Fn() -> f64 {
    let Gpu { device, queue, .. } = Gpu::open(adapter).unwrap();
    let module = device.create_shader_module(wgpu::include_wgsl!("baselines/double_pendulum.wgsl"));
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let angle = |k: u32| -3.0 + 6.0 * k as f32 / (SIDE - 1) as f32;
    let states: Vec<[f32; 4]> =
        (0..SIDE * SIDE).map(|i| [angle(i / SIDE), angle(i % SIDE), 0.0, 0.0]).collect();
    let buffer = device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(&states),
        usage: wgpu::BufferUsages::STORAGE,
    });
    let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }],
    });
    move || {
        steps_per_second(|| {
            let mut commands = device.create_command_encoder(&Default::default());
            let mut pass = commands.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            pass.dispatch_workgroups(SIDE * SIDE / 64, 1, 1);
            drop(pass);
            queue.submit([commands.finish()]);
            device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        })
    }
}

fn hand_written_c() -> impl Fn() -> f64 {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("double_pendulum");
    let flags = "-O3 -march=native -fopenmp -ffp-contract=fast -fschedule-insns -fsched-pressure double_pendulum.c -o";
    let compiled = Command::new("gcc").current_dir(FOLDER).args(flags.split(' ')).arg(&program).status();
    assert!(compiled.is_ok_and(|status| status.success()), "this benchmark needs gcc with OpenMP");
    move || {
        let printed = String::from_utf8(Command::new(&program).output().unwrap().stdout).unwrap();
        printed.split(' ').next().unwrap().parse().unwrap()
    }
}

fn main() {
    compare(("cpu", &Device::Cpu), 5, hand_written_c());
    for (k, adapter) in Adapter::all().into_iter().enumerate() {
        compare((&format!("gpu:{k}"), &Device::Gpu(adapter.clone())), 1, hand_written_wgsl(&adapter));
    }
}
