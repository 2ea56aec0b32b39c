#pragma once

#include <boost/intrusive/list.hpp>

namespace weft::detail {

// Intrusive lists with no size and no checks: two pointers an element, and no allocation.

template <class Tag = void>
using Hook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                              boost::intrusive::link_mode<boost::intrusive::normal_link>>;

template <class Element, class Tag = void>
using List = boost::intrusive::list<Element, boost::intrusive::base_hook<Hook<Tag>>,
                                    boost::intrusive::constant_time_size<false>>;

/// As `list.empty()`, with one test in place of two.
template <class AnyList>
bool is_empty(const AnyList& list) noexcept {
  return list.begin() == list.end();
}

/// Takes an element out of whichever list it is in.
template <class Tag = void>
void unlink(Hook<Tag>& element) noexcept {
  Hook<Tag>::hooktags::node_traits::set_next(element.prev_, element.next_);
  Hook<Tag>::hooktags::node_traits::set_previous(element.next_, element.prev_);
}

}  // namespace weft::detail
