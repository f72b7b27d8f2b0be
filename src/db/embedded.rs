//! A private PostgreSQL that lives exactly as long as some Berth process uses it.
//!
//! The server runs under a small shell guard that reads a named pipe. Every process that uses the server holds that
//! pipe open for writing, so the guard sees the end of the file, and stops the server, when the last of them is gone,
//! however it went.

use std::fs::{self, DirBuilder, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use nix::unistd::{User, geteuid, mkfifo};
use sha2::{Digest, Sha256};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection};

use super::binaries;

const GUARD: &str = r#"
remove=$1; shift
trap '' HUP INT TERM
exec 3<&0 </dev/null
(trap - HUP INT TERM; exec "$@" 3<&-) & server=$!
(read -r _ <&3; exec 3<&-; kill -INT "$server") & reader=$!
exec 3<&-
wait "$server"; status=$?
kill -KILL "$reader" 2>/dev/null
[ -z "$remove" ] || [ "$status" -ne 0 ] || rm -rf -- "$remove"
"#;

/// Long enough to replay the log after a crash.
const START_TIMEOUT: Duration = Duration::from_secs(120);
/// Long enough for the previous server on the same data to finish stopping.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(10);
/// A socket's path holds 103 bytes on macOS, and PostgreSQL appends 14.
const MAX_SOCKET_FOLDER: usize = 89;

#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    Kept,
    /// The folder is deleted when the server stops.
    ThrowAway,
    /// Thrown away, and not flushed to disk either.
    Test,
}

pub struct Embedded {
    pub options: PgConnectOptions,
    _keeps_server_alive: File,
}

impl Embedded {
    /// Starts the server on the data in `folder`, or attaches to the one that already runs there.
    pub async fn start(folder: &Path, lifetime: Lifetime) -> anyhow::Result<Self> {
        let server = Server::prepare(folder, lifetime).with_context(|| format!("cannot use {}", folder.display()))?;
        let one_starter = File::create(server.folder.join("postgres.lock"))?;
        one_starter.lock()?;
        let options = PgConnectOptions::new_without_pgpass().socket(&server.socket).port(5432);
        let options = options.username("berth").database("postgres").ssl_mode(sqlx::postgres::PgSslMode::Disable);
        let began = Instant::now();
        // Opened for reading too, so that this never waits for a guard.
        let open_pipe = || File::options().read(true).write(true).open(server.pipe());
        let mut guard = None;
        let mut pipe = None;
        loop {
            if guard.as_mut().is_some_and(|guard: &mut Child| !matches!(guard.try_wait(), Ok(None))) {
                ensure!(began.elapsed() < HANDOVER_TIMEOUT, "PostgreSQL did not start:\n{}", server.log_tail());
                tokio::time::sleep(Duration::from_millis(200)).await;
                (guard, pipe) = (None, None);
            }
            if pipe.is_none() {
                pipe = server.attach();
            }
            if pipe.is_none() {
                pipe = Some(open_pipe()?);
                guard = Some(server.launch().await?);
            }
            if let Ok(connection) = options.connect().await {
                connection.close().await?;
                return Ok(Self { options, _keeps_server_alive: pipe.context("the pipe is open")? });
            }
            ensure!(began.elapsed() < START_TIMEOUT, "PostgreSQL does not answer:\n{}", server.log_tail());
            if guard.is_none() {
                // The server that we attached to may have been stopping.
                pipe = None;
            }
            tokio::time::sleep(Duration::from_millis(15)).await;
        }
    }

    /// A throw-away server in a new temporary folder.
    pub async fn temporary(lifetime: Lifetime) -> anyhow::Result<Self> {
        // Not under TMPDIR when root: the user that runs the server may be unable to enter it.
        let base = if geteuid().is_root() { "/tmp".into() } else { std::env::temp_dir() };
        let folder = tempfile::Builder::new().prefix("berth-").tempdir_in(base)?;
        let embedded = Self::start(folder.path(), lifetime).await?;
        let _removed_by_guard = folder.keep();
        Ok(embedded)
    }
}

struct Server {
    folder: PathBuf,
    socket: PathBuf,
    /// Who runs it when we are root, which PostgreSQL refuses to be.
    user: Option<User>,
    lifetime: Lifetime,
}

impl Server {
    fn prepare(folder: &Path, lifetime: Lifetime) -> anyhow::Result<Self> {
        let user = match geteuid().is_root() {
            true => Some(User::from_name("postgres")?.or(User::from_name("nobody")?).context("no user `nobody`")?),
            false => None,
        };
        fs::create_dir_all(folder)?;
        let folder = folder.canonicalize()?;
        let mut socket = folder.join("socket");
        if socket.as_os_str().len() > MAX_SOCKET_FOLDER {
            let digest = Sha256::digest(folder.as_os_str().as_encoded_bytes());
            socket = format!("/tmp/berth-socket-{}", hex::encode(&digest[..8])).into();
        }
        let server = Self { folder, socket, user, lifetime };
        if lifetime != Lifetime::Kept {
            server.hand_over(&server.folder)?;
        } else if server.user.is_some() {
            let mode = server.folder.metadata()?.mode();
            fs::set_permissions(&server.folder, Permissions::from_mode(mode | 0o011))?;
        }
        server.private_folder(&server.data())?;
        server.private_folder(&server.socket)?;
        match mkfifo(&server.pipe(), Mode::S_IRUSR | Mode::S_IWUSR) {
            Ok(()) | Err(nix::errno::Errno::EEXIST) => Ok(server),
            Err(error) => Err(error.into()),
        }
    }

    fn data(&self) -> PathBuf {
        self.folder.join("postgres")
    }

    fn pipe(&self) -> PathBuf {
        self.folder.join("postgres.pipe")
    }

    fn log(&self) -> PathBuf {
        self.folder.join("postgres.log")
    }

    fn hand_over(&self, path: &Path) -> std::io::Result<()> {
        self.user.as_ref().map_or(Ok(()), |user| chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())))
    }

    /// Whoever can enter the socket's folder can use the database, so nobody else may own or enter it.
    fn private_folder(&self, path: &Path) -> anyhow::Result<()> {
        if DirBuilder::new().mode(0o700).create(path).is_ok() {
            self.hand_over(path)?;
        }
        let found = path.symlink_metadata()?;
        let owner = self.user.as_ref().map_or(geteuid(), |user| user.uid).as_raw();
        ensure!(
            found.is_dir() && found.uid() == owner && found.mode() & 0o077 == 0,
            "{} must be a folder that only user {owner} can enter. Run Berth as the user who first ran it",
            path.display()
        );
        Ok(())
    }

    /// Opening a pipe without blocking fails unless a guard reads it.
    fn attach(&self) -> Option<File> {
        File::options().write(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(self.pipe()).ok()
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir("/").env_clear().env("PATH", "/usr/bin:/bin").env("LC_ALL", "C");
        if let Some(user) = &self.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    async fn launch(&self) -> anyhow::Result<Child> {
        let version = fs::read_to_string(self.data().join("PG_VERSION")).ok().and_then(|text| text.trim().parse().ok());
        let bin = binaries::find(version).await?;
        if version.is_none() {
            self.initialise(&bin)?;
        }
        let log = File::options().create(true).append(true).mode(0o600).open(self.log())?;
        let mut guard = self.command(Path::new("/bin/sh"));
        guard.args(["-c", GUARD, "berth-postgres-guard"]);
        guard.arg(if self.lifetime == Lifetime::Kept { Path::new("") } else { &self.folder });
        guard.arg(bin.join("postgres")).arg("-D").arg(self.data());
        guard.arg("-k").arg(format!("\"{}\"", self.socket.display()));
        guard.args(["-c", "listen_addresses=", "-c", "jit=off"]);
        if self.lifetime == Lifetime::Test {
            guard.args(["-c", "fsync=off", "-c", "max_connections=500"]);
        }
        // In a group of its own, so that Ctrl-C lets Berth finish with the database first.
        Ok(guard.stdin(File::open(self.pipe())?).stdout(Stdio::null()).stderr(log).process_group(0).spawn()?)
    }

    fn initialise(&self, bin: &Path) -> anyhow::Result<()> {
        let mut initdb = self.command(&bin.join("initdb"));
        initdb.arg("-D").arg(self.data()).args(["--username=berth", "--auth=trust", "--encoding=UTF8", "--locale=C"]);
        if self.lifetime != Lifetime::Kept {
            initdb.arg("--no-sync");
        }
        let output = initdb.output().with_context(|| format!("cannot run initdb in {}", bin.display()))?;
        if !output.status.success() {
            let hint = self.user.as_ref().map(|user| {
                format!(
                    "As root, Berth runs PostgreSQL as `{}`. Set BERTH_DATA to a folder that this user can reach.",
                    user.name
                )
            });
            bail!("{}{}", String::from_utf8_lossy(&output.stderr), hint.unwrap_or_default());
        }
        Ok(())
    }

    fn log_tail(&self) -> String {
        let log = fs::read_to_string(self.log()).unwrap_or_default();
        let lines: Vec<&str> = log.lines().collect();
        lines[lines.len().saturating_sub(5)..].join("\n")
    }
}
