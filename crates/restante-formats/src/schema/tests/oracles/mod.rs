//! Our codecs beside `apache-avro` and `prost-reflect`, on seeded random schemas and values.

mod avro;
mod avro_samples;
mod protobuf;
mod protobuf_samples;

use fastrand::Rng;
use prost_reflect::prost_types::Timestamp;

use crate::schema::json::Json;
use crate::schema::moment::SECOND;

/// Of any length in bits, and often at the end of a range.
fn whole(random: &mut Rng) -> i64 {
    let ends = [0, -1, i32::MIN.into(), i32::MAX.into(), i64::MIN, i64::MAX];
    if random.u8(..6) == 0 { random.choice(ends).unwrap() } else { random.i64(..) >> random.u32(..64) }
}

fn double(random: &mut Rng) -> f64 {
    let odd = random.choice([0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 5e-324]).unwrap();
    let all = [odd, f64::from_bits(random.u64(..)), f32::from_bits(random.u32(..)).into(), random.f64()];
    random.choice(all).unwrap()
}

/// Some look like values of other types.
fn text(random: &mut Rng) -> String {
    let any = String::from_iter((0..random.usize(..5)).map(|_| random.char(..)));
    let texts = ["", "a", "b", "c", "A", "NaN", "12.5", "AP8=", "2026-12-25", "\"\\\n\0", "long", &any, &any];
    random.choice(texts).unwrap().into()
}

fn bytes(random: &mut Rng, length: usize) -> Vec<u8> {
    (0..length).map(|_| random.u8(..)).collect()
}

/// As prost writes that time, with no zone and no zeros at the end. Nothing past the years of four digits.
fn calendar(nanos: i128) -> Option<String> {
    let seconds = i64::try_from(nanos.div_euclid(SECOND)).ok();
    let seconds = seconds.filter(|seconds| (-377_705_116_800..253_402_300_800).contains(seconds))?;
    let text = Timestamp { seconds, nanos: nanos.rem_euclid(SECOND) as i32 }.to_string();
    let text = text.trim_end_matches(if text.contains('.') { &['Z', '0'][..] } else { &['Z'] });
    Some(text.strip_prefix('-').map_or(text.into(), |text| format!("-00{text}")))
}

/// The text with each object's members in order, since the oracles' maps have none.
fn sorted(json: &str) -> String {
    fn sort(json: &mut Json) {
        match json {
            Json::Array(items) => items.iter_mut().for_each(sort),
            Json::Object(members) => {
                members.sort_by(|one, other| one.0.cmp(&other.0));
                members.iter_mut().for_each(|member| sort(&mut member.1));
            }
            _ => {}
        }
    }
    let mut json = Json::parse(json).unwrap();
    sort(&mut json);
    json.to_string()
}
