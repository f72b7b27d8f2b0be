use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    match berth::cli::Cli::parse().run().await {
        Ok(status) => status,
        Err(error) => {
            eprintln!("berth: {error:#}");
            error
                .downcast_ref::<berth::cli::Refusal>()
                .map_or(ExitCode::FAILURE, |refusal| refusal.exit_status().into())
        }
    }
}
