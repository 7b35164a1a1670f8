fn main() -> std::process::ExitCode {
    kratchet::cli::main()
}
