//! A real mail server. It needs `aiosmtpd` on the PATH.

use std::process::Command;

use mail_parser::{Message, MessageParser};
use tempfile::TempDir;

use super::process::{self, Process};

pub struct Smtp {
    folder: TempDir,
    _process: Process,
}

pub fn settings(port: u16) -> String {
    format!("[mail]\nurl = 'smtp://127.0.0.1:{port}'\nfrom = 'berth@example.edu'\n")
}

impl Smtp {
    pub async fn start(port: u16) -> Self {
        let (folder, mut command) = (process::scratch_folder(), Command::new("aiosmtpd"));
        command.args(["-n", "-l", &format!("127.0.0.1:{port}"), "-c", "aiosmtpd.handlers.Mailbox"]);
        Self { _process: Process::listening_on(command.arg(folder.path().join("mail")), port).await, folder }
    }

    pub fn received(&self) -> Vec<Message<'static>> {
        let files = std::fs::read_dir(self.folder.path().join("mail/new")).unwrap();
        let read = |path| MessageParser::new().parse(&std::fs::read(path).unwrap()).unwrap().into_owned();
        files.map(|file| read(file.unwrap().path())).collect()
    }
}
