//! Stored numbers of any width and byte order, as `f64`.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Float,
    Signed,
    Unsigned,
    Bool,
}

#[derive(Clone, Copy, Debug)]
pub struct NumberType {
    pub class: Class,
    pub size: usize,
    big_endian: bool,
}

impl NumberType {
    pub fn new(class: Class, size: usize, big_endian: bool) -> Option<Self> {
        (matches!(size, 2 | 4 | 8) || (size == 1 && class != Class::Float)).then_some(Self {
            class,
            size,
            big_endian,
        })
    }

    pub fn is_integer(self) -> bool {
        matches!(self.class, Class::Signed | Class::Unsigned)
    }

    pub fn decode(self, bytes: &[u8]) -> impl Iterator<Item = f64> {
        bytes.chunks_exact(self.size).map(move |bytes| {
            let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
            let bits =
                if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) };
            let spare = 64 - 8 * self.size;
            match (self.class, self.size) {
                (Class::Float, 2) => half::f16::from_bits(bits as u16).into(),
                (Class::Float, 4) => f32::from_bits(bits as u32).into(),
                (Class::Float, _) => f64::from_bits(bits),
                (Class::Signed, _) => ((bits << spare) as i64 >> spare) as f64,
                (Class::Unsigned | Class::Bool, _) => bits as f64,
            }
        })
    }
}
