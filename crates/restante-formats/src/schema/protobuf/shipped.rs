//! The layout of types that a registry has built in, and so never lists as references.

const DAYS: &str = "DAY_OF_WEEK_UNSPECIFIED MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY";
const MONTHS: &str = "MONTH_UNSPECIFIED JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER \
                      NOVEMBER DECEMBER";

pub(super) fn file(name: &str) -> Option<String> {
    let (folder, stem) = name.strip_suffix(".proto")?.rsplit_once('/')?;
    let body = match (folder, stem) {
        ("confluent/type", "decimal") => message("Decimal", "bytes value, uint32 precision, int32 scale"),
        ("google/type", "date") => message("Date", "int32 year, int32 month, int32 day"),
        ("google/type", "dayofweek") => r#enum("DayOfWeek", DAYS),
        ("google/type", "decimal") => message("Decimal", "string value"),
        ("google/type", "fraction") => message("Fraction", "int64 numerator, int64 denominator"),
        ("google/type", "interval") => {
            let fields = "google.protobuf.Timestamp start_time, google.protobuf.Timestamp end_time";
            format!("import 'google/protobuf/timestamp.proto'; {}", message("Interval", fields))
        }
        ("google/type", "latlng") => message("LatLng", "double latitude, double longitude"),
        ("google/type", "money") => message("Money", "string currency_code, int64 units, int32 nanos"),
        ("google/type", "month") => r#enum("Month", MONTHS),
        ("google/type", "postal_address") => message(
            "PostalAddress",
            "int32 revision, string region_code, string language_code, string postal_code, string sorting_code, \
             string administrative_area, string locality, string sublocality, repeated string address_lines, \
             repeated string recipients, string organization",
        ),
        ("google/type", "timeofday") => {
            message("TimeOfDay", "int32 hours, int32 minutes, int32 seconds, int32 nanos")
        }
        _ => return None,
    };
    Some(format!("syntax = 'proto3'; package {}; {body}", folder.replace('/', ".")))
}

fn message(name: &str, fields: &str) -> String {
    format!("message {name} {{ {} }}", numbered(1, fields.split(',')))
}

fn r#enum(name: &str, values: &str) -> String {
    format!("enum {name} {{ {} }}", numbered(0, values.split(' ')))
}

fn numbered<'a>(first: u32, items: impl Iterator<Item = &'a str>) -> String {
    (first..).zip(items).map(|(number, item)| format!("{item} = {number};")).collect()
}
