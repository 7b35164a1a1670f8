//! AWS credentials and SigV4 signing. An account has an access key or uses workload identity, and
//! may then assume a role.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{
        SignableBody, SignableRequest, SignatureLocation, SigningInstructions, SigningSettings,
        sign,
    },
    sign::v4::SigningParams,
};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::Utc;
use reqsign_aws_core::{AssumeRoleWithWebIdentityCredentialProvider, ECSCredentialProvider};
use secrecy::{ExposeSecret, SecretString};

use super::{endpoints::ASSUME_ROLE, errors, wire};
use crate::{
    domain::{Fault, Origin, VendorError},
    vendors::{
        BadAccount,
        ambient::{Ambient, time_until},
        connector::Setup,
        kubeconfig,
        session::{Keys, Session},
        tokens::{Issued, Renewable},
        transport::{Call, Endpoint, Sign, body_of, set_header},
    },
};

const SESSION_NAME: &str = "kratchet";

#[derive(Clone)]
struct AccessKey {
    id: SecretString,
    secret: SecretString,
    session_token: Option<SecretString>,
}

enum Source {
    Key(AccessKey),
    WebIdentity { ambient: Ambient, sts: Origin },
    Container(Ambient),
    Role { sts: Session, arn: String, external_id: Option<String> },
}

#[derive(Clone)]
pub struct Identity {
    pub region: String,
    source: Arc<Source>,
    current: Arc<Renewable<AccessKey>>,
}

/// The AWS partitions that are not under amazonaws.com, by the prefix of their region names.
const PARTITIONS: [(&str, &str); 6] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("us-isof-", "csp.hci.ic.gov"),
    ("eu-isoe-", "cloud.adc-e.uk"),
];

pub fn host(service: &str, region: &str) -> String {
    let partition = PARTITIONS.iter().find(|(prefix, _)| region.starts_with(prefix));
    let domain = partition.map_or("amazonaws.com", |(_, domain)| domain);
    format!("https://{service}.{region}.{domain}")
}

impl Identity {
    pub fn new(setup: &Setup) -> Result<Self, BadAccount> {
        let region = setup.region("eu-west-1")?;
        // A looser check would let a value such as s3-us-west-2 name the host of another service.
        let is_region = region.rsplit_once('-').is_some_and(|(name, number)| {
            number.parse::<u8>().is_ok()
                && name.contains('-')
                && !name.contains(|c: char| c.is_ascii_digit())
        });
        if !is_region {
            return Err(BadAccount::at(
                "/settings/region",
                "region must be an id such as eu-west-1",
            ));
        }
        let from = |source| Self {
            region: region.clone(),
            source: Arc::new(source),
            current: Arc::default(),
        };
        let own = from(match setup.ambient()? {
            Some(ambient) => Source::of_platform(ambient, setup.origin(&host("sts", &region)))?,
            None => Source::Key(AccessKey {
                id: setup.secret("access_key_id")?,
                secret: setup.secret("secret_access_key")?,
                session_token: setup.optional_secret("session_token")?,
            }),
        });
        match (setup.optional_setting("role_arn")?, setup.optional_setting("external_id")?) {
            (None, None) => Ok(own),
            (Some(arn), external_id) if arn.starts_with("arn:") && arn.contains(":role/") => {
                let sts =
                    Session { error: errors::of_sts, ..own.session(setup, "sts", &[&ASSUME_ROLE]) };
                Ok(from(Source::Role {
                    sts,
                    arn: arn.to_owned(),
                    external_id: external_id.map(str::to_owned),
                }))
            }
            _ => Err(BadAccount::at(
                "/settings/role_arn",
                "role_arn must be like arn:aws:iam::111122223333:role/name, and is required if external_id is set",
            )),
        }
    }

    pub async fn kubernetes_token(
        &self,
        sts: &Origin,
        cluster: &str,
    ) -> Result<SecretString, VendorError> {
        let url = self
            .signer("sts")
            .await?
            .presigned_for(sts, cluster)
            .map_err(|_| kubeconfig::unusable())?;
        Ok(format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url.as_str())).into())
    }

    async fn signer(&self, service: &'static str) -> Result<SigV4, VendorError> {
        let key = self.current.get(self.source.issue()).await?;
        Ok(SigV4 { key, region: self.region.clone(), service })
    }

    pub fn session(
        &self,
        setup: &Setup,
        service: &'static str,
        allowed: &'static [&'static Endpoint],
    ) -> Session {
        Session {
            transport: setup.transport(setup.origin(&host(service, &self.region)), allowed),
            keys: Arc::new(ServiceKeys { identity: self.clone(), service }),
            error: errors::of_api,
        }
    }
}

impl Source {
    fn of_platform(ambient: Ambient, sts: Origin) -> Result<Self, BadAccount> {
        let has = |name| ambient.variable(name).is_some();
        if has("AWS_WEB_IDENTITY_TOKEN_FILE") {
            Ok(Self::WebIdentity { ambient, sts })
        } else if has("AWS_CONTAINER_CREDENTIALS_FULL_URI")
            || has("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
        {
            Ok(Self::Container(ambient))
        } else {
            let detail = "workload identity needs AWS_WEB_IDENTITY_TOKEN_FILE or AWS_CONTAINER_CREDENTIALS_FULL_URI in Kratchet's environment";
            Err(BadAccount::at("/credentials/ambient", detail))
        }
    }

    async fn issue(&self) -> Issued<AccessKey> {
        let given = match self {
            Self::Key(key) => return Ok((key.clone(), Duration::MAX)),
            Self::Role { sts, arn, external_id } => {
                return assume(sts, arn, external_id.as_deref()).await;
            }
            Self::Container(ambient) => ambient.obtain(ECSCredentialProvider::new()).await?,
            Self::WebIdentity { ambient, sts } => {
                let provider = AssumeRoleWithWebIdentityCredentialProvider::new()
                    .with_sts_endpoint(sts.to_string())
                    .with_role_session_name(SESSION_NAME.to_owned());
                ambient.obtain(provider).await?
            }
        };
        let key = AccessKey {
            id: given.access_key_id.into(),
            secret: given.secret_access_key.into(),
            session_token: given.session_token.map(Into::into),
        };
        Ok((key, time_until(given.expires_in)))
    }
}

async fn assume(sts: &Session, arn: &str, external_id: Option<&str>) -> Issued<AccessKey> {
    let mut form = vec![
        ("Action", "AssumeRole"),
        ("Version", "2011-06-15"),
        ("RoleArn", arn),
        ("RoleSessionName", SESSION_NAME),
    ];
    form.extend(external_id.map(|id| ("ExternalId", id)));
    let reply = sts.call(Call::new(&ASSUME_ROLE, &[]).form(&form)).await?;
    let issued = reply.parse_xml::<wire::AssumedRole>()?.assume_role_result.credentials;
    let key = AccessKey {
        id: issued.access_key_id,
        secret: issued.secret_access_key,
        session_token: Some(issued.session_token),
    };
    Ok((key, (issued.expiration - Utc::now()).to_std().unwrap_or_default()))
}

struct ServiceKeys {
    identity: Identity,
    service: &'static str,
}

#[async_trait]
impl Keys for ServiceKeys {
    async fn signer(&self) -> Result<Arc<dyn Sign>, VendorError> {
        Ok(Arc::new(self.identity.signer(self.service).await?))
    }

    async fn refresh_after(&self, error: &VendorError) -> bool {
        let is_temporary = !matches!(*self.identity.source, Source::Key(_));
        let is_stale =
            is_temporary && error.fault == Fault::Credentials && !errors::is_denial(error);
        if is_stale {
            self.identity.current.forget().await;
        }
        is_stale
    }
}

struct SigV4 {
    key: AccessKey,
    region: String,
    service: &'static str,
}

impl SigV4 {
    fn instructions(
        &self,
        request: SignableRequest,
        settings: SigningSettings,
    ) -> anyhow::Result<SigningInstructions> {
        let AccessKey { id, secret, session_token } = &self.key;
        let token = session_token.as_ref().map(|it| it.expose_secret().to_owned());
        let identity =
            Credentials::new(id.expose_secret(), secret.expose_secret(), token, None, SESSION_NAME)
                .into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(self.service)
            .time(SystemTime::now())
            .settings(settings)
            .build()?;
        // Tracing is turned off while signing, because the signer would log the session token.
        let silence = tracing::subscriber::NoSubscriber::new();
        Ok(tracing::subscriber::with_default(silence, || sign(request, &parameters.into()))?
            .into_parts()
            .0)
    }

    /// A presigned STS `GetCallerIdentity` URL that is valid only for this cluster. Its API server
    /// calls the URL to authenticate Kratchet.
    fn presigned_for(&self, sts: &Origin, cluster: &str) -> anyhow::Result<url::Url> {
        let mut url = sts.url().join("/?Action=GetCallerIdentity&Version=2011-06-15")?;
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(Duration::from_mins(1));
        let headers = [("x-k8s-aws-id", cluster)].into_iter();
        let request = SignableRequest::new("GET", url.to_string(), headers, SignableBody::empty())?;
        url.query_pairs_mut().extend_pairs(self.instructions(request, settings)?.params());
        Ok(url)
    }
}

impl Sign for SigV4 {
    fn sign(&self, request: &mut reqwest::Request) -> anyhow::Result<()> {
        let headers = request
            .headers()
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let signable = SignableRequest::new(
            request.method().as_str(),
            request.url().as_str(),
            headers,
            SignableBody::Bytes(body_of(request)),
        )?;
        let added = self.instructions(signable, SigningSettings::default())?;
        added.headers().try_for_each(|(name, value)| set_header(request, name, value))
    }

    fn secrets(&self) -> Vec<&SecretString> {
        [&self.key.id, &self.key.secret].into_iter().chain(&self.key.session_token).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::host;

    #[test]
    fn each_partition_has_its_own_domain() {
        for (region, domain) in [
            ("eu-west-1", "amazonaws.com"),
            ("us-gov-west-1", "amazonaws.com"),
            ("cn-north-1", "amazonaws.com.cn"),
            ("eusc-de-east-1", "amazonaws.eu"),
            ("us-isob-east-1", "sc2s.sgov.gov"),
        ] {
            assert_eq!(host("sts", region), format!("https://sts.{region}.{domain}"));
        }
    }
}
