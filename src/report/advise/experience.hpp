// The lessons that advice is drawn from: for each label, those of its newest runs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "report/advise/lesson.hpp"

namespace cgleash::report {

// One job in 200 passes the highest of this many needs, and an older run may be of an older program.
constexpr std::size_t remembered_runs = 200;

// Of each other label, this many runs show how much of their requests people use.
constexpr std::size_t glanced_runs = 8;

// A label's newest successful runs, and the runs since the first of them that asked too little.
class Record {
 public:
  void add(const Lesson& lesson);

  // In the order of their start.
  [[nodiscard]] const std::vector<Lesson>& lessons() const { return lessons_; }

 private:
  std::vector<Lesson> lessons_;
  std::size_t successes_ = 0;
};

class Experience {
 public:
  Experience() = default;
  Experience(Experience&&) = default;  // A copy would point into the original.

  void add(const std::string& label, const Lesson& lesson);

  [[nodiscard]] const std::map<std::string, Record>& records() const { return records_; }

  // For each label that ran lately, the largest share of its request that one of its newest runs needed.
  [[nodiscard]] std::vector<double> shares_used() const;

 private:
  std::map<std::string, Record> records_;
  std::vector<const Record*> latest_;
};

}  // namespace cgleash::report
