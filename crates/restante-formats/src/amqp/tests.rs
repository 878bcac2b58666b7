use super::*;

fn written(headers: &[Header]) -> Result<Vec<u8>, String> {
    let mut wire = Vec::new();
    write(headers.iter(), &mut wire).map(|()| wire)
}

fn put_any(random: &mut fastrand::Rng, depth: u8, out: &mut Vec<u8>) -> Option<()> {
    let tag = *random.choice(&b"VtbBsuIilfdTDSxAF"[..if depth < 4 { 17 } else { 15 }])?;
    out.push(tag);
    let mut bytes =
        |length| Vec::from_iter((0..length).map(|_| random.choice([0, 1, b'"', b'a', 0x80, 0xfe]).unwrap()));
    match tag {
        b'V' => {}
        b't' => out.push(random.bool().into()),
        b'b' | b'B' => out.extend(bytes(1)),
        b's' | b'u' => out.extend(bytes(2)),
        b'I' | b'i' | b'f' => out.extend(bytes(4)),
        b'D' => out.extend(bytes(5)),
        b'l' | b'd' | b'T' => out.extend(bytes(8)),
        b'S' | b'x' => out.extend([vec![0, 0, 0, 2], bytes(2)].concat()),
        _ => put_long(out, |out| {
            (0..random.u8(..4)).try_for_each(|_| {
                if tag == b'F' {
                    put_short(out, random.choice([&b""[..], b"base64", b"\xff"])?)?;
                }
                put_any(random, depth + 1, out)
            })
        })?,
    }
    Some(())
}

fn with_header(value: impl FnOnce(&mut Vec<u8>) -> Option<()>) -> Vec<u8> {
    let mut wire = vec![0x20, 0];
    put_long(&mut wire, |out| put_short(out, b"h").and_then(|()| value(out))).unwrap();
    wire
}

#[test]
fn any_value_comes_back_with_every_byte_and_no_damage_panics() {
    let mut random = fastrand::Rng::with_seed(26);
    for _ in 0..5000 {
        let mut wire = with_header(|out| put_any(&mut random, 0, out));
        let headers = read(&wire);
        assert!(headers[0].name == "h" && headers[0].r#type != Some(HeaderType::Raw), "{headers:?}");
        assert_eq!(written(&headers).unwrap(), wire, "{headers:?}");
        let at = random.usize(..wire.len());
        wire[at] = random.u8(..);
        assert!(
            !read(&wire[..random.usize(..=wire.len())]).is_empty()
                || wire[..2] == [0, 0]
                || wire[2..6] == [0; 4]
        );
    }
}

#[test]
fn what_nests_too_deeply_is_kept_as_it_is() {
    let deep = (0..10_000_u32).rev().flat_map(|left| [&[b'A'][..], &(5 * left).to_be_bytes()].concat());
    let wire = with_header(|out| {
        out.extend(deep);
        Some(())
    });
    assert_eq!(read(&wire)[0].r#type, Some(HeaderType::Raw));
    assert_eq!(written(&read(&wire)).unwrap(), wire);
}

#[test]
fn a_header_that_does_not_fit_is_named() {
    let unreadable = read(&with_header(|out| put_short(out, b"?")));
    for header in [
        Header::new("n", "300").typed(HeaderType::I8),
        Header::new("n", "[1]").typed(HeaderType::Array),
        Header::new("n".repeat(256), ""),
        property("amqp.priority", "high"),
        unreadable[0].clone(),
    ] {
        let name = header.name.escape_ascii().to_string();
        assert!(written(&[header]).unwrap_err().contains(&name));
    }
}
