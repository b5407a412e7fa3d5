/// Each chunk takes and frees megabytes. The system's allocator gives those back to the kernel, and the page faults
/// then cost as much as a short trajectory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    lagrangia::command_line(std::env::args_os())
}
