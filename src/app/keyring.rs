//! Encryption of stored secrets, with AES-256-GCM.

use std::{fmt, str::FromStr};

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey},
    digest,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretSlice, SecretString};

use crate::store::accounts::Encrypted;

#[derive(Clone)]
pub struct EncryptionKey(SecretSlice<u8>);

impl EncryptionKey {
    /// A new key, in the form that the setting takes.
    pub fn generate() -> SecretString {
        BASE64_STANDARD.encode(super::tokens::random_bytes()).into()
    }

    /// Names the key without revealing it.
    fn id(&self) -> String {
        hex::encode(&digest::digest(&digest::SHA256, self.0.expose_secret()).as_ref()[..8])
    }

    fn cipher(&self) -> RandomizedNonceKey {
        RandomizedNonceKey::new(&AES_256_GCM, self.0.expose_secret()).expect("a key has 32 bytes")
    }
}

impl FromStr for EncryptionKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match BASE64_STANDARD.decode(text.trim()) {
            Ok(bytes) if bytes.len() == AES_256_GCM.key_len() => Ok(Self(bytes.into())),
            _ => Err("each key must be 32 bytes in base64; make one with: openssl rand -base64 32"),
        }
    }
}

impl fmt::Debug for EncryptionKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "EncryptionKey({})", self.id())
    }
}

/// The keys in `KRATCHET_ENCRYPTION_KEY`. The newest encrypts, and each decrypts what it encrypted.
#[derive(Debug, Clone)]
pub struct Keyring {
    newest: EncryptionKey,
    older: Vec<EncryptionKey>,
}

impl FromStr for Keyring {
    type Err = &'static str;

    fn from_str(list: &str) -> Result<Self, Self::Err> {
        let mut keys = list.split([',', ' ', '\n']).filter(|key| !key.trim().is_empty());
        Ok(Self {
            newest: keys.next().unwrap_or_default().parse()?,
            older: keys.map(str::parse).collect::<Result<_, _>>()?,
        })
    }
}

impl Keyring {
    pub(super) fn newest_id(&self) -> String {
        self.newest.id()
    }

    /// `owner` is authenticated as associated data, so a ciphertext that is copied to another row
    /// does not decrypt.
    pub(super) fn encrypt(&self, owner: &str, mut secret: Vec<u8>) -> Encrypted {
        let nonce = (self.newest.cipher())
            .seal_in_place_append_tag(Aad::from(owner), &mut secret)
            .expect("a request body is far below the size that AES-GCM can encrypt");
        Encrypted { key_id: self.newest_id(), bytes: [&nonce.as_ref()[..], &secret].concat() }
    }

    /// The same secret, encrypted with the newest key. `None` if no key decrypts it.
    pub(super) fn reencrypt(&self, owner: &str, encrypted: &Encrypted) -> Option<Encrypted> {
        Some(self.encrypt(owner, self.decrypt(owner, encrypted)?.expose_secret().to_vec()))
    }

    pub(super) fn decrypt(&self, owner: &str, encrypted: &Encrypted) -> Option<SecretSlice<u8>> {
        let mut keys = [&self.newest].into_iter().chain(&self.older);
        let key = keys.find(|key| encrypted.key_id == key.id())?;
        let (nonce, ciphertext) = encrypted.bytes.split_first_chunk::<NONCE_LEN>()?;
        let mut buffer = ciphertext.to_vec();
        let decrypted =
            key.cipher().open_in_place(Nonce::from(nonce), Aad::from(owner), &mut buffer);
        let length = decrypted.ok()?.len();
        buffer.truncate(length);
        Some(buffer.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_decrypts_only_unaltered_for_its_owner_and_with_its_key() {
        let [old, new] = [(); 2].map(|()| EncryptionKey::generate().expose_secret().to_owned());
        let ring = |list: &str| list.parse::<Keyring>().unwrap();
        let encrypted = ring(&old).encrypt("gcp", b"hunter2".to_vec());
        let mut altered = encrypted.clone();
        altered.bytes[NONCE_LEN] ^= 1;

        let rotated = ring(&format!("{new}, {old}\r\n"));
        assert_eq!(rotated.decrypt("gcp", &encrypted).unwrap().expose_secret(), b"hunter2");
        assert!(rotated.decrypt("other", &encrypted).is_none());
        assert!(rotated.decrypt("gcp", &altered).is_none());
        assert!(ring(&new).decrypt("gcp", &encrypted).is_none());
    }
}
