//! The cost of each stage, on the bundled double pendulum.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use lagrangia::internals::{Adapter, Device, Engine, Override, Precision, Study, lower};

const TRAJECTORIES: u64 = 1 << 14;
const STEPS: u64 = 200;

fn load() -> Study {
    let changes = [
        Override::Unset("events".into()),
        Override::Unset("plot".into()),
        Override::Set("solver.until=1".into()),
    ];
    Study::load("double-pendulum".as_ref(), &changes).unwrap()
}

fn devices() -> impl Iterator<Item = Device> {
    Adapter::all().into_iter().map(Device::Gpu).chain([Device::Cpu])
}

fn stages(c: &mut Criterion) {
    let problem = load().problem;
    c.bench_function("read the study", |b| b.iter(load));
    c.bench_function("read, derive and lower", |b| {
        b.iter(|| lower(&load().problem, Precision::F32).unwrap().kernel)
    });

    let kernel = lower(&problem, Precision::F32).unwrap().kernel;
    let mut group = c.benchmark_group("compile");
    for device in devices() {
        group
            .sample_size(10)
            .bench_function(device.info().name, |b| b.iter(|| device.compile(&kernel, 1.0, None).unwrap()));
    }
    group.finish();

    let inputs = problem.inputs((0..TRAJECTORIES).collect());
    let mut group = c.benchmark_group("steps");
    group.throughput(Throughput::Elements(TRAJECTORIES * STEPS)).sample_size(10);
    for device in devices() {
        let mut engine = Engine::new(&problem, &device).unwrap();
        group.bench_function(device.info().name, |b| {
            b.iter(|| engine.integrate(&problem, &inputs, &|_| Ok(())).unwrap())
        });
    }
}

criterion_group!(benches, stages);
criterion_main!(benches);
