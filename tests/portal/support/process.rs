//! Servers that a test starts, which stop with it.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::null()).process_group(0).spawn();
        Self(child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")))
    }

    pub async fn listening_on(command: &mut Command, port: u16) -> Self {
        let process = Self::start(command.stdout(Stdio::null()));
        super::eventually(&format!("{command:?} listens"), async || TcpStream::connect(("127.0.0.1", port)).is_ok())
            .await;
        process
    }

    /// Starts `berth serve` or `berth demo`. Gives the addresses that it printed, the portal's last.
    pub fn portal(command: &mut Command) -> (Self, Vec<String>) {
        let mut process = Self::start(command.env("BERTH_LISTEN", "127.0.0.1:0").stdout(Stdio::piped()));
        let mut addresses = Vec::new();
        for line in BufReader::new(process.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap) {
            addresses.extend(line.find("http://").map(|start| line[start..].trim_end_matches('/').to_owned()));
            if line.starts_with("Berth is at") {
                return (process, addresses);
            }
        }
        panic!("{command:?} stopped before it served");
    }

    pub fn signal(&self, signal: Signal) {
        nix::sys::signal::kill(Pid::from_raw(self.id() as i32), signal).unwrap();
    }

    /// `kill -9`, which leaves its children running until this is dropped. It stays a zombie, so its id is not reused.
    pub fn kill_alone(&self) {
        self.signal(Signal::SIGKILL);
        let (id, flags) = (Id::Pid(Pid::from_raw(self.id() as i32)), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT);
        waitid(id, flags).unwrap();
    }

    /// Asks it to stop, and waits until it has.
    pub fn stop(mut self) -> std::process::ExitStatus {
        self.signal(Signal::SIGTERM);
        self.0.wait().unwrap()
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _already_gone = killpg(Pid::from_raw(self.id() as i32), Signal::SIGKILL);
        let _status = self.0.wait();
    }
}

#[track_caller]
pub fn shell(folder: &std::path::Path, line: &str) {
    let output = Command::new("sh").args(["-c", line]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The binary, deaf to the settings of whoever runs the tests.
pub fn berth() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_berth"));
    command.current_dir("/").env_remove("DATABASE_URL").env_remove("BERTH_CONFIG").env("BERTH_LOG", "error");
    command
}

/// A folder that the user who runs PostgreSQL or Slurm for root can reach.
pub fn scratch_folder() -> tempfile::TempDir {
    let open = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    tempfile::Builder::new().prefix("berth-test-").permissions(open).tempdir_in("/tmp").unwrap()
}
