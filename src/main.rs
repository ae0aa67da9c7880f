/// musl's allocator is slow under threads. This one also serves tree-sitter's C code.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    specgate::cli::run(std::env::args_os())
}
