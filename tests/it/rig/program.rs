use std::process::Stdio;

use tokio::{io::AsyncWriteExt, process::Command};

use super::{ADMIN_TOKEN, Rig, Value};

/// The exit code and output of one run of the binary.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self:#?}");
        self
    }

    #[track_caller]
    pub fn says(self, fragment: &str) -> Self {
        assert!(
            self.out.contains(fragment) || self.err.contains(fragment),
            "no {fragment:?} in {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        self.out.parse().unwrap_or_else(|_| panic!("{self:#?}"))
    }
}

/// The binary, with none of this machine's settings.
pub fn kratchet(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kratchet"));
    command.env_clear().args(arguments.split_whitespace()).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub async fn run(mut command: Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child = command.spawn().unwrap();
    // The program may exit without reading its input.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref()).await;
    let output = child.wait_with_output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

impl Rig {
    /// The binary, as the admin of this service.
    pub fn kratchet(&self, arguments: &str) -> Command {
        let mut command = kratchet(arguments);
        command.env("KRATCHET_URL", &self.api.origin).env("KRATCHET_TOKEN", ADMIN_TOKEN);
        command
    }
}
