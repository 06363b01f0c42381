fn main() -> std::process::ExitCode {
    cdcbench::cli::main()
}
