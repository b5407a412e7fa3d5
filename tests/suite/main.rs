//! The product as users meet it. Each test that takes a device runs on all three.
//!
//! With no adapter, the GPU tests are reported as ignored; with `LAGRANGIA_REQUIRE_GPU` set, they fail.

mod aliasing;
mod api;
mod arms;
mod attractor_labels;
mod attractor_systems;
mod attractors;
mod bench;
mod bodies;
mod branches;
mod carry;
mod cases;
mod cells;
mod chaos;
mod check;
mod column_formulas;
mod commands;
mod constraints;
mod contact;
mod control;
mod costs;
mod defaults;
mod derive;
mod equations;
mod equilibria;
mod escapes;
mod events;
#[cfg(feature = "explore")]
mod explorer;
mod faults;
mod figures;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod file_systems;
mod fit;
mod folders;
mod friction;
mod functions;
mod hamiltonians;
mod harness;
mod impulses;
mod invariants;
#[cfg(unix)]
mod kills;
mod limits;
mod links;
mod listed_times;
mod machine_code;
mod manifolds;
mod manual;
mod maps;
mod methods;
mod modes;
mod monte_carlo;
mod noise;
mod orbits;
mod overlays;
mod pictures;
mod pid;
mod platforms;
mod plots;
mod precision;
mod random_systems;
mod rare;
mod recordings;
mod redundancy;
mod resident;
mod save_after;
mod sensitivity;
mod sequences;
mod shaders;
mod sizes;
mod state_space;
mod stiff;
mod switches;
mod tables;
mod typing;
mod wide;

use std::process::ExitCode;

use lagrangia::internals::Adapter;
use libtest_mimic::{Arguments, Trial};

pub struct Suite {
    trials: Vec<Trial>,
    has_adapter: bool,
}

impl Suite {
    pub fn add(&mut self, name: String, needs_adapter: bool, test: impl FnOnce() + Send + 'static) {
        self.add_if(name, self.has_adapter || !needs_adapter, test);
    }

    /// A test that cannot run here is reported as ignored.
    pub fn add_if(&mut self, name: String, can_run: bool, test: impl FnOnce() + Send + 'static) {
        let run = move || {
            test();
            Ok(())
        };
        self.trials.push(Trial::test(name, run).with_ignored_flag(!can_run));
    }
}

/// Enrols tests: `on` some devices, or `plain`.
#[macro_export]
macro_rules! enrol {
    ($suite:ident, on $devices:expr, $($test:ident),+) => {
        for device in $devices {
            $($suite.add(format!("{}::{} on {device}", module_path!(), stringify!($test)), device == "gpu", move || $test(device));)+
        }
    };
    ($suite:ident, plain, $($test:ident),+) => {
        $($suite.add(format!("{}::{}", module_path!(), stringify!($test)), false, $test);)+
    };
}

fn main() -> ExitCode {
    if let Some(status) = check::act_as_faulty_product()
        .or_else(costs::act_and_tell_memory)
        .or_else(faults::act_on_a_failing_device)
        .or_else(resident::act_with_a_wrong_conversion)
        .or_else(platforms::act_on_another_platform)
        .or_else(machine_code::act_and_count_batches)
    {
        return status;
    }
    let has_adapter = std::env::var_os("LAGRANGIA_REQUIRE_GPU").is_some() || !Adapter::all().is_empty();
    let mut suite = Suite { trials: Vec::new(), has_adapter };
    for enrol in [
        aliasing::enrol,
        api::enrol,
        arms::enrol,
        attractor_labels::enrol,
        attractor_systems::enrol,
        attractors::enrol,
        bench::enrol,
        bodies::enrol,
        branches::enrol,
        carry::enrol,
        equilibria::enrol,
        manifolds::enrol,
        cases::enrol,
        chaos::enrol,
        check::enrol,
        limits::enrol,
        links::enrol,
        machine_code::enrol,
        manual::enrol,
        maps::enrol,
        modes::enrol,
        monte_carlo::enrol,
        noise::enrol,
        orbits::enrol,
        platforms::enrol,
        plots::enrol,
        figures::enrol,
        overlays::enrol,
        sensitivity::enrol,
        cells::enrol,
        column_formulas::enrol,
        commands::enrol,
        constraints::enrol,
        contact::enrol,
        friction::enrol,
        control::enrol,
        pid::enrol,
        costs::enrol,
        defaults::enrol,
        derive::enrol,
        equations::enrol,
        functions::enrol,
        hamiltonians::enrol,
        escapes::enrol,
        events::enrol,
        #[cfg(feature = "explore")]
        explorer::enrol,
        faults::enrol,
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        file_systems::enrol,
        fit::enrol,
        listed_times::enrol,
        save_after::enrol,
        folders::enrol,
        #[cfg(unix)]
        kills::enrol,
        random_systems::enrol,
        rare::enrol,
        recordings::enrol,
        redundancy::enrol,
        resident::enrol,
        sequences::enrol,
        sizes::enrol,
        state_space::enrol,
        stiff::enrol,
        switches::enrol,
        impulses::enrol,
        tables::enrol,
        invariants::enrol,
        methods::enrol,
        precision::enrol,
        shaders::enrol,
        typing::enrol,
        wide::enrol,
    ] {
        enrol(&mut suite);
    }
    libtest_mimic::run(&Arguments::from_args(), suite.trials).exit_code()
}
