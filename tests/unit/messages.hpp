// Every message between the daemons, of all features.
#pragma once

#include <variant>

#include "exchange/messages.hpp"
#include "health/messages.hpp"
#include "kvs/messages.hpp"
#include "netselect/messages.hpp"
#include "proto/pmix/messages.hpp"
#include "proto/torch/messages.hpp"
#include "spawn/messages.hpp"
#include "stacks/messages.hpp"
#include "step/messages.hpp"

namespace muster::test {

using AnyMessage = std::variant<
    step::Join, step::Starting, step::Leave, step::Resume, step::Acknowledge, step::EndOfLink,
    health::ClockProbe, step::Locate, step::Located, step::Unreachable, step::Listening,
    step::Notice, step::RpcRequest, step::RpcResponse, exchange::Gather, exchange::Broadcast,
    exchange::Segment, kvs::FetchRequest, kvs::FetchReply, health::Report, health::PollRequest,
    health::PollReply, health::WaitFailed, health::RankAbort, health::AgentFailed,
    netselect::Candidates, netselect::ProbeRequest, netselect::ProbeResult, netselect::Selection,
    torch::HubRequest, torch::HubReply, torch::Subscribe, torch::Update, torch::Ack, pmix::Event,
    pmix::RanksLost, stacks::Take, stacks::Taken, health::Watch, health::AgentsLost,
    step::HasRelatives, spawn::Hello, spawn::Started, spawn::End, exchange::Collect,
    exchange::UpwardSegment, kvs::FetchCancel, step::Neighbours>;

}  // namespace muster::test
