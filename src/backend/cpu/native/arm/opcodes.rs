//! A64 instructions, with their operand fields zero. `listing.txt` has each as the GNU assembler encodes it.
//!
//! The result's register goes in bits 0 to 4, the first operand's in 5 to 9, and the second's in 16 to 20.

/// Turns an instruction on four f32 lanes, or `ADD_LANES`, into the same on two 64-bit lanes.
pub const DOUBLE: u32 = 1 << 22;

// On four f32 lanes.
pub const FADD: u32 = 0x4e20_d400;
pub const FSUB: u32 = 0x4ea0_d400;
pub const FMUL: u32 = 0x6e20_dc00;
pub const FDIV: u32 = 0x6e20_fc00;
pub const FMINNM: u32 = 0x4ea0_c400;
pub const FMAXNM: u32 = 0x4e20_c400;
pub const FCMEQ: u32 = 0x4e20_e400;
pub const FCMGE: u32 = 0x6e20_e400;
pub const FCMGT: u32 = 0x6ea0_e400;
pub const FMLA: u32 = 0x4e20_cc00;
pub const FMLS: u32 = 0x4ea0_cc00;
pub const FSQRT: u32 = 0x6ea1_f800;
pub const FRINTM: u32 = 0x4e21_9800;
pub const FRINTN: u32 = 0x4e21_8800;
pub const FNEG: u32 = 0x6ea0_f800;
pub const FABS: u32 = 0x4ea0_f800;
pub const SCVTF: u32 = 0x4e21_d800;
pub const FCVTZS: u32 = 0x4ea1_b800;

// On four 32-bit integers.
pub const ADD_LANES: u32 = 0x4ea0_8400;
pub const SUB_LANES: u32 = 0x6ea0_8400;
pub const MUL_LANES: u32 = 0x4ea0_9c00;
pub const CMGT: u32 = 0x4ea0_3400;
pub const CMEQ: u32 = 0x6ea0_8c00;
pub const UMIN: u32 = 0x6ea0_6c00;
pub const UMAXP: u32 = 0x6ea0_a400;
pub const TRN1: u32 = 0x4e80_2800;
/// Two 64-bit integers to 32 bits, saturating.
pub const SQXTN: u32 = 0x0ea1_4800;
/// Two 32-bit integers to 64 bits, filling with zeros.
pub const UXTL: u32 = 0x2f20_a400;

/// From bit 16, the lane's width plus the count.
pub const SHL: u32 = 0x4f00_5400;
/// From bit 16, twice the lane's width less the count.
pub const USHR: u32 = 0x6f00_0400;

// On 128 bits.
pub const AND: u32 = 0x4e20_1c00;
pub const ORR: u32 = 0x4ea0_1c00;
pub const EOR: u32 = 0x6e20_1c00;
pub const NOT: u32 = 0x6e20_5800;
/// The result's register holds the mask.
pub const BSL: u32 = 0x6e60_1c00;
/// Inserts the first operand's bits where the second's are set.
pub const BIT: u32 = 0x6ea0_1c00;
/// The same, where they are clear.
pub const BIF: u32 = 0x6ee0_1c00;

/// A 32-bit lane to a general register. The lane's number starts at bit 19.
pub const UMOV_WORD: u32 = 0x0e04_3c00;
/// A vector's low 64 bits to a general register.
pub const UMOV_LOW_HALF: u32 = 0x4e08_3c00;
/// Loads one 32-bit lane. Bit 30 picks the half of the vector, and bit 12 the lane in that.
pub const LD1_SINGLE: u32 = 0x0d40_8000;
/// Loads one 64-bit lane, which bit 30 picks.
pub const LD1_DOUBLE: u32 = 0x0d40_8400;

/// Turns any of the stores below into the matching load.
pub const LOAD: u32 = 1 << 22;
/// At an offset in vectors, of 12 bits from bit 10.
pub const STR_VECTOR: u32 = 0x3d80_0000;
/// At an offset in vectors that the second operand holds.
pub const STR_VECTOR_INDEXED: u32 = 0x3ca0_7800;
/// 32 bits of a general register, at an offset in bytes that the second operand holds.
pub const STR_WORD_INDEXED: u32 = 0xb820_6800;
/// Two general registers, the second's number from bit 10, at an offset in eights of bytes from bit 15.
pub const STP: u32 = 0xa900_0000;
/// The same for the low 64 bits of two vector registers.
pub const STP_LOW_HALVES: u32 = 0x6d00_0000;

// On general registers.
/// With 16 bits from bit 5. `MOVZ` clears the rest, and `MOVK` sets the quarter that bits 21 and 22 pick.
pub const MOVZ: u32 = 0xd280_0000;
pub const MOVK: u32 = 0xf280_0000;
/// With 12 bits from bit 10. Register 31 is the stack pointer.
pub const ADD_IMMEDIATE: u32 = 0x9100_0000;
pub const SUB_IMMEDIATE: u32 = 0xd100_0000;
/// The second operand is shifted left by a count from bit 10.
pub const ADD_SHIFTED: u32 = 0x8b00_0000;

/// With a signed distance in instructions, of 19 bits from bit 5.
pub const CBZ: u32 = 0xb400_0000;
pub const CBNZ: u32 = 0xb500_0000;
/// With a signed distance in instructions, of 26 bits.
pub const B: u32 = 0x1400_0000;
pub const BLR: u32 = 0xd63f_0000;
pub const RET: u32 = 0xd65f_03c0;
pub const NOP: u32 = 0xd503_201f;
