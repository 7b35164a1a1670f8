//! The few parts of Postgres's wire protocol that the relay has to understand.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};

pub const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];

pub const CONNECTION_FAILED: &str = "08001";
pub const READ_ONLY: &str = "25006";
pub const TOO_MANY_CONNECTIONS: &str = "53300";
pub const CANNOT_CONNECT_NOW: &str = "57P03";

/// Postgres's own size limit for a startup message. The server's first response also fits within
/// it.
const MAX_MESSAGE_BYTES: u32 = 10_000;

/// An `ErrorResponse` message, either from the server or made up by the relay.
#[derive(Debug, PartialEq)]
pub struct ConnectError {
    pub code: String,
    pub message: String,
}

impl ConnectError {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into() }
    }

    /// `None` for any other kind of message.
    pub fn decode(message: &[u8]) -> Option<Self> {
        let fields = message.strip_prefix(b"E")?.get(4..)?;
        let field = |tag: &[u8]| {
            let value = fields.split(|byte| *byte == 0).find_map(|it| it.strip_prefix(tag));
            String::from_utf8_lossy(value.unwrap_or_default()).into_owned()
        };
        Some(Self { code: field(b"C"), message: field(b"M") })
    }

    pub fn encode(&self) -> Vec<u8> {
        let message = self.message.replace('\0', "");
        let fields = format!("SFATAL\0VFATAL\0C{}\0M{message}\0\0", self.code);
        [&b"E"[..], &(fields.len() as u32 + 4).to_be_bytes(), fields.as_bytes()].concat()
    }

    /// Whether this is one of the codes on which sqlx's pool also retries.
    pub fn is_temporary(&self) -> bool {
        [TOO_MANY_CONNECTIONS, CANNOT_CONNECT_NOW].contains(&&*self.code)
    }
}

/// Reads a 4-byte length and the bytes that it counts. That is the format of a startup message.
pub async fn read_length_prefixed(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let length = from.read_u32().await?;
    if !(4..=MAX_MESSAGE_BYTES).contains(&length) {
        return Err(io::Error::other(
            "the server at that address is not Postgres: its response has an invalid length",
        ));
    }
    let mut bytes = length.to_be_bytes().to_vec();
    bytes.resize(length as usize, 0);
    from.read_exact(&mut bytes[4..]).await?;
    Ok(bytes)
}

pub async fn read_message(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let kind = from.read_u8().await?;
    Ok([vec![kind], read_length_prefixed(from).await?].concat())
}

/// Whether these bytes end with `ReadyForQuery`, which ends the response to a query. This is a
/// heuristic. A false positive leaves one query without its timeout. A false negative, when the
/// message is split across two reads, may close an idle connection.
pub fn ends_with_ready_for_query(bytes: &[u8]) -> bool {
    matches!(bytes, [.., b'Z', 0, 0, 0, 5, b'I' | b'T' | b'E'])
}
