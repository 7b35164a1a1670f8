//! A run of the binary that a test watches while it lasts.

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tempfile::NamedTempFile;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

use crate::rig::{eventually, program::Ran};

pub struct Running {
    child: Child,
    out: NamedTempFile,
    err: NamedTempFile,
}

fn contents(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let (out, err) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(out.reopen().unwrap()).stderr(err.reopen().unwrap());
        Self { child: command.spawn().unwrap(), out, err }
    }

    pub async fn until_it_says(&self, fragment: &str) {
        let said = async || contents(&self.out) + &contents(&self.err);
        eventually(said, |it| it.contains(fragment)).await;
    }

    pub async fn types(&mut self, keys: &str) {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).await.unwrap();
    }

    pub fn interrupt(&self) {
        kill(Pid::from_raw(self.child.id().unwrap() as i32), Signal::SIGINT).unwrap();
    }

    pub async fn ended(mut self) -> Ran {
        // Waiting would close standard input, which a terminal passes on as a key press.
        let _keyboard = self.child.stdin.take();
        let status = self.child.wait().await.unwrap();
        Ran { code: status.code().unwrap(), out: contents(&self.out), err: contents(&self.err) }
    }
}
