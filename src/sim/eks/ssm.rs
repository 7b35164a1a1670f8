//! The public SSM parameters that name the newest release of each AMI.

use chrono::Utc;
use serde_json::json;

use super::{
    documents::epoch,
    errors::Error,
    images::Family,
    region::{Region, parse_minor},
};
use crate::sim::vendor::{Call, Reply};

pub const MEDIA_TYPE: &str = "application/x-amz-json-1.1";
pub const GET_PARAMETER: &str = "AmazonSSM.GetParameter";

pub fn get_parameter(region: Region, call: &Call) -> Result<Reply, Error> {
    let body = call.json().filter(|_| call.has_content_type(MEDIA_TYPE)).unwrap_or_default();
    let name = body["Name"].as_str().ok_or_else(|| {
        Error::bad_request("ValidationException", format!("Send a Name, as {MEDIA_TYPE}."))
    })?;
    let arn = format!("arn:aws:ssm:{}::parameter{name}", region.name);
    if region.denies_ssm() {
        let message = format!("Not authorized to perform: ssm:GetParameter on resource: {arn}");
        return Err(Error::bad_request("AccessDeniedException", message));
    }
    let value =
        value_of(region, name).ok_or_else(|| Error::bad_request("ParameterNotFound", ""))?;
    let parameter = json!({
        "ARN": arn,
        "DataType": "text",
        "LastModifiedDate": epoch(Utc::now()),
        "Name": name,
        "Type": "String",
        "Value": value,
        "Version": 1,
    });
    Ok(Reply::ok(json!({ "Parameter": parameter })).header("content-type", MEDIA_TYPE))
}

fn value_of(region: Region, name: &str) -> Option<String> {
    let path: Vec<_> = name.strip_prefix("/aws/service/")?.split('/').collect();
    let (family, minor) = match path[..] {
        ["eks", "optimized-ami", minor, ref image @ .., "recommended", "release_version"] => {
            (amazon_linux(image)?, minor)
        }
        ["bottlerocket", variant, "x86_64" | "arm64", "latest", "image_version"] => {
            let variant = variant.strip_prefix("aws-k8s-")?;
            let variant = variant.strip_suffix("-fips").unwrap_or(variant);
            (Family::Bottlerocket, variant.strip_suffix("-nvidia").unwrap_or(variant))
        }
        ["ami-windows-latest", image] => (Family::Windows, windows_minor(image)?),
        _ => return None,
    };
    let minor = parse_minor(minor).filter(|minor| region.minors().contains(minor))?;
    let release = family.newest_release(region, &minor)?;
    // Windows has no parameter for the release alone, so its value is a JSON document.
    let document = json!({ "image_id": "ami-0000000000000000a", "release_version": release });
    Some(if family == Family::Windows { document.to_string() } else { release })
}

fn windows_minor(image: &str) -> Option<&str> {
    match image.split('-').collect::<Vec<_>>()[..] {
        [
            "Windows_Server",
            "2019" | "2022" | "2025",
            "English",
            "Core" | "Full",
            "EKS_Optimized",
            minor,
        ] => Some(minor),
        _ => None,
    }
}

fn amazon_linux(image: &[&str]) -> Option<Family> {
    match image {
        ["amazon-linux-2" | "amazon-linux-2-gpu" | "amazon-linux-2-arm64"] => Some(Family::Al2),
        ["amazon-linux-2023", "x86_64" | "arm64", "standard" | "nvidia"]
        | ["amazon-linux-2023", "x86_64", "neuron"] => Some(Family::Al2023),
        _ => None,
    }
}
