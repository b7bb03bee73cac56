// Shared by every shader. The constants of `net::layout` are put before it.
// Binding 0 holds a kernel's arguments; its reads and then its writes follow, as `net::Kernel` lists them.

struct Shape { height: u32, width: u32, channels: u32, pitch: u32 }
struct Conv { input: Shape, output: Shape, kernel: u32, stride: u32, groups: u32, mirror_offset: u32 }
struct Head { features: Shape, classes: u32, samples: u32 }

struct Join { deeper: Shape, across: Shape, output: Shape, samples: u32 }

struct Invocation {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local: u32,
}

// Workgroups are laid out in two dimensions, because one holds at most 65,535.
fn group_of(at: Invocation) -> u32 {
    return at.group.y * at.groups.x + at.group.x;
}

fn thread_of(at: Invocation) -> u32 {
    return group_of(at) * THREADS + at.local;
}

fn pixels_of(shape: Shape) -> u32 {
    return shape.height * shape.width;
}

fn div_ceil(count: u32, size: u32) -> u32 {
    return (count + size - 1u) / size;
}

// The first and one past the last input channel that the four output channels of `column` read.
fn inputs_of(conv: Conv, column: u32) -> vec2u {
    let outputs = conv.output.channels / conv.groups;
    let end = div_ceil(min(4u * column + 4u, conv.output.channels), outputs);
    return vec2u(min(4u * column / outputs, end), end) * (conv.input.channels / conv.groups);
}
