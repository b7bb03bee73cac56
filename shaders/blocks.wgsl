// A block is the cells that share one of a pool's statistics. Where there are fewer blocks than
// threads, a team of threads shares each. Every thread must reach a team's sum, even with no cells.

// One thread's share of a block.
struct Block {
    // The block's first cell, and its number of cells.
    origin: u32,
    size: u32,
    // This thread's cells.
    first: u32,
    step: u32,
    count: u32,
    local: u32,
}

var<workgroup> team_sums: array<f32, TABLE_THREADS>;

fn whole_batch() -> Pool {
    return Pool(FROM_BATCH, args.samples, 0u, args.shape.channels, vec4u());
}

fn block_count(pool: Pool) -> u32 {
    if pool.source == FROM_GROUP {
        return args.samples * (args.shape.channels / pool.size);
    }
    return div_ceil(args.samples, pool.size) * args.shape.channels;
}

// A power of two, and small enough to leave each member some cells to pay for the barriers.
fn team_for(pool: Pool) -> u32 {
    return 1u << firstLeadingBit(max(min(TABLE_THREADS / block_count(pool), pool.size / 16u), 1u));
}

// The blocks are taken in rounds; `base` is the first of this round.
fn block_of(pool: Pool, base: u32, team: u32, local: u32) -> Block {
    let shape = args.shape;
    let index = min(base + local / team, block_count(pool) - 1u);
    let sample = index / shape.channels * pool.size;
    var place = vec3u(sample * shape.pitch + index % shape.channels, shape.pitch, min(pool.size, args.samples - sample));
    if pool.source == FROM_GROUP {
        let groups = shape.channels / pool.size;
        place = vec3u(index / groups * shape.pitch + index % groups * pool.size, 1u, pool.size);
    }
    let member = local % team;
    let count = select(0u, (place.z + team - 1u - member) / team, index == base + local / team);
    return Block(place.x, place.z, place.x + member * place.y, team * place.y, count, local);
}

fn leads(block: Block) -> bool {
    return block.count > 0u && block.first == block.origin;
}

fn team_sum(value: f32, team: u32, local: u32) -> f32 {
    if team == 1u {
        return value;
    }
    team_sums[local] = value;
    workgroupBarrier();
    var total = 0.0;
    for (var member = 0u; member < team; member++) {
        total += team_sums[local / team * team + member];
    }
    workgroupBarrier();
    return total;
}

// Means are summed about their first value, so that equal values give exactly that value.
fn average(table: u32, block: Block, team: u32, about: f32) -> f32 {
    var sum = 0.0;
    for (var member = 0u; member < block.count; member++) {
        sum += fetch(table, block.first + member * block.step) - about;
    }
    return about + team_sum(sum, team, block.local) / f32(block.size);
}
