# frozen_string_literal: true

# ruby examples/ruby/test/computer_test.rb

require "minitest/autorun"
require_relative "../computer"
require_relative "mock_computer"

class ComputerTest < Minitest::Test
  include MockComputer

  def setup
    @session = Computer::Client.new(project.url, project.token).create_session("main")
  end

  def test_a_question_gets_its_answer
    project.add_scenario("default", <<~YAML)
      steps:
        - ask: Which quarter?
        - write: {path: report.csv, text: "{{ answer }},42"}
      result: {summary: Done., artifacts: [report.csv]}
    YAML

    @session.run("Total the ledger")
    @session.events { |event| @session.answer(event, "Q3") if event["type"] == "needs_input" }

    assert_equal "Q3,42", @session.read_artifact(@session.list_artifacts.first["id"])
  end

  def test_a_lost_response_does_not_pay_twice
    project.fault("agent.run", "lose_response")

    assert_raises(Computer::ConnectionError) { @session.run("Pay the invoice") }

    assert_equal 1, project.turns.size
  end

  def test_a_dropped_stream_resumes_from_the_cursor
    project.fault("agent.events", "drop_stream", after_events: 2)
    @session.run("Pay the invoice")
    seen = []

    assert_raises(Computer::ConnectionError) { @session.events { |event| seen << event } }
    @session.events(last_event_id: seen.last["event_id"]) { |event| seen << event }

    ids = seen.map { |event| event["event_id"] }
    assert_equal ids.uniq.sort, ids
    assert_equal "result", seen.last["type"]
  end
end
