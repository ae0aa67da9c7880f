//! The values of the standard library's constants that tests also write as literals.

use crate::syntax::Literal;
use crate::trace::NameSet;

static HTTP_METHODS: NameSet = NameSet::new("Get Head Post Put Patch Delete Connect Options Trace");

/// Each row has a status code, and the names of the consecutive codes that start with it.
const HTTP_STATUSES: &[(i128, &str)] = &[
    (100, "Continue SwitchingProtocols Processing EarlyHints"),
    (200, "OK Created Accepted NonAuthoritativeInfo NoContent ResetContent PartialContent MultiStatus AlreadyReported"),
    (300, "MultipleChoices MovedPermanently Found SeeOther NotModified UseProxy"),
    (307, "TemporaryRedirect PermanentRedirect"),
    (
        400,
        "BadRequest Unauthorized PaymentRequired Forbidden NotFound MethodNotAllowed NotAcceptable ProxyAuthRequired \
         RequestTimeout Conflict Gone LengthRequired PreconditionFailed RequestEntityTooLarge RequestURITooLong \
         UnsupportedMediaType RequestedRangeNotSatisfiable ExpectationFailed Teapot",
    ),
    (421, "MisdirectedRequest UnprocessableEntity Locked FailedDependency TooEarly UpgradeRequired"),
    (428, "PreconditionRequired TooManyRequests"),
    (431, "RequestHeaderFieldsTooLarge"),
    (451, "UnavailableForLegalReasons"),
    (500, "InternalServerError NotImplemented BadGateway ServiceUnavailable GatewayTimeout HTTPVersionNotSupported"),
];

const MONTHS: &str = "January February March April May June July August September October November December";

const NANOSECONDS_BY_UNIT: &[(&str, i128)] = &[
    ("Nanosecond", 1),
    ("Microsecond", 1_000),
    ("Millisecond", 1_000_000),
    ("Second", 1_000_000_000),
    ("Minute", 60_000_000_000),
    ("Hour", 3_600_000_000_000),
];

/// Returns the value of the constant `name` in the package with the import path `package`.
pub fn find_constant(package: &str, name: &str) -> Option<Literal> {
    match package {
        "time" if let Some((_, number)) = MONTHS.split(' ').zip(1..).find(|(month, _)| *month == name) => {
            Some(Literal::Int(number))
        }
        "time" => NANOSECONDS_BY_UNIT.iter().find(|(unit, _)| *unit == name).map(|(_, count)| Literal::Int(*count)),
        "net/http" if let Some(method) = name.strip_prefix("Method") => {
            HTTP_METHODS.contains(method).then(|| Literal::String(method.to_uppercase().into()))
        }
        "net/http" => {
            let status = name.strip_prefix("Status")?;
            let mut codes = HTTP_STATUSES.iter().flat_map(|(first_code, names)| names.split(' ').zip(*first_code..));
            codes.find(|(other, _)| *other == status).map(|(_, code)| Literal::Int(code))
        }
        _ => None,
    }
}
