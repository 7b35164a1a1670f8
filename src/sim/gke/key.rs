//! The service account's RSA key, generated only when somebody asks for it.

use std::sync::{Arc, LazyLock, OnceLock};

use anyhow::Context;
use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
    signature::KeyPair as _,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::DecodingKey;

#[derive(Clone, Default)]
pub struct Key(Arc<OnceLock<Option<Material>>>);

struct Material {
    private_pem: String,
    public: DecodingKey,
}

impl Key {
    /// Generation is slow, so every simulator in the process starts with the same key.
    pub fn shared() -> Key {
        static SHARED: LazyLock<Key> = LazyLock::new(Key::default);
        SHARED.clone()
    }

    /// Blocks while the key is generated.
    pub fn private_pem(&self) -> anyhow::Result<&str> {
        let material = self.0.get_or_init(generate).as_ref();
        Ok(&material.context("generating an RSA key")?.private_pem)
    }

    /// `None` until the private key has been generated. Nothing can have been signed with it before
    /// then.
    pub fn public(&self) -> Option<&DecodingKey> {
        Some(&self.0.get()?.as_ref()?.public)
    }
}

fn generate() -> Option<Material> {
    let pair = KeyPair::generate(KeySize::Rsa2048).ok()?;
    Some(Material {
        private_pem: pem(pair.as_der().ok()?.as_ref()),
        public: DecodingKey::from_rsa_der(pair.public_key().as_ref()),
    })
}

fn pem(pkcs8: &[u8]) -> String {
    const BYTES_PER_LINE: usize = 48;
    let lines = pkcs8.chunks(BYTES_PER_LINE);
    let body: String = lines.map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN PRIVATE KEY-----\n{body}-----END PRIVATE KEY-----\n")
}
