fn main() -> std::process::ExitCode {
    treadle::main_of_core()
}
