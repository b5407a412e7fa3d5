fn main() -> std::process::ExitCode {
    lagrangia::command_line(std::env::args_os())
}
